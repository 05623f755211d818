#pragma once

// Weft's ops under PyTorch's names and argument names.

#include "weft/tests/parity/arguments.h"
#include "weft/weft.h"

// A table's entry for an expression of the Arguments `a`, or for the function of that name, which takes the input
// first.
#define OP(name, ...) {name, [](const Arguments& a) { return listed(__VA_ARGS__); }}
#define CALL(op, ...) OP(#op, op(a.input() __VA_OPT__(, ) __VA_ARGS__))

namespace weft::testing {

using OpTable = std::map<std::string, Tensors (*)(const Arguments&)>;

OpTable tensor_ops();
OpTable nn_ops();
OpTable linalg_ops();

inline Tensors listed(const Tensor& tensor) { return {tensor}; }
inline Tensors listed(const Tensors& tensors) { return tensors; }
inline Tensors listed(const ValuesAndIndices& pair) { return {pair.values, pair.indices}; }

}  // namespace weft::testing
