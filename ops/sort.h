#pragma once

// Ordering along one dimension. NaN counts as the largest value, and equal values keep their order.

#include "weft/core/tensor.h"

namespace weft {

// Two tensors of one shape. The indices are int64, and say where each value came from.
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

// argsort() gives only the indices.
ValuesAndIndices sort(const Tensor& x, int64_t dim = -1, bool descending = false);
Tensor argsort(const Tensor& x, int64_t dim = -1, bool descending = false);
// The k largest or smallest, in order.
ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim = -1, bool largest = true);

// The values at argmax() or argmin(), and those positions.
ValuesAndIndices max(const Tensor& x, int64_t dim, bool keepdim = false);
ValuesAndIndices min(const Tensor& x, int64_t dim, bool keepdim = false);

}  // namespace weft
