#pragma once

// The one mechanism behind gather, index_select, scatter, index_add and indexing by tensors.

#include <vector>

#include "weft/core/tensor.h"

namespace weft {

// Picks an element of a tensor x for each position of a result.
struct Lookup {
  static constexpr int64_t kNoDim = -1;

  const char* op;
  // The result's.
  Shape sizes;
  // For each dimension of the result, the dimension of x that has the same coordinate, or kNoDim.
  Shape followed;
  // The coordinates along x's other dimensions, as integer tensors that broadcast to `sizes`.
  Shape indexed;
  std::vector<Tensor> indices;
  // Whether a negative index counts from the end.
  bool wraps = false;
};

// The picked elements.
Tensor take(const Tensor& x, const Lookup& lookup);

// Writes or adds `values`, which broadcast to the lookup's sizes, to the picked elements.
const Tensor& put_in_place(const Tensor& x, const Lookup& lookup, const Tensor& values, bool add);
// The same on a copy of x.
Tensor put(const Tensor& x, const Lookup& lookup, const Tensor& values, bool add);

// Throws unless `index` is an int32 or int64 tensor on x's device.
void check_index(const char* op, const Tensor& x, const Tensor& index);

}  // namespace weft
