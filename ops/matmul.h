#pragma once

#include <string_view>
#include <vector>

#include "weft/core/tensor.h"

namespace weft {

// PyTorch's a @ b: the last two dimensions multiply and the others broadcast; a vector acts as a row or a column.
Tensor matmul(const Tensor& a, const Tensor& b);
// x @ weight^T + bias, in one kernel. The bias may be undefined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
// The (m, n) products of two vectors' elements.
Tensor outer(const Tensor& a, const Tensor& b);
// The sum of a matrix's diagonal.
Tensor trace(const Tensor& x);

// Einstein summation, such as einsum("bij,bjk->bik", {a, b}). Subscripts are letters; "..." broadcasts; a repeated
// letter takes a diagonal. Without "->", the result has the letters that appear once, in ASCII order. Operands are
// contracted from left to right.
Tensor einsum(std::string_view equation, List<Tensor> operands);

// matmul(a, b) shared between devices that work at once, with the result on a's device. `a` is a matrix or a batch
// of them, and is split by batch, or by rows if there are fewer matrices than devices. Each device gets a part in
// proportion to its share; by default those of matmul_shares().
Tensor matmul_across(const Tensor& a, const Tensor& b, List<Device> devices, List<double> shares = {});

// The fractions that finish soonest, going by each device's speed and the cost of copying, both measured once per
// process. A small product gets one device. So does any under set_deterministic(true), which rules out timing.
std::vector<double> matmul_shares(const Tensor& a, const Tensor& b, List<Device> devices);

}  // namespace weft
