#pragma once

// Functions that copy elements into a new arrangement.

#include "weft/core/tensor.h"

namespace weft {

// Joins along an existing dimension, or a new one. Dtypes promote.
Tensor cat(List<Tensor> tensors, int64_t dim = 0);
Tensor stack(List<Tensor> tensors, int64_t dim = 0);

// Reverses the order along each of `dims`.
Tensor flip(const Tensor& x, const Shape& dims);
// Moves elements `shift` places along a dimension, or through the flattened tensor, wrapping around.
Tensor roll(const Tensor& x, int64_t shift, std::optional<int64_t> dim = {});
// Tiles x, with one count per dimension. Extra counts add leading dimensions.
Tensor repeat(const Tensor& x, const Shape& counts);

// The last two dimensions with zeros below, or above, the given diagonal.
Tensor triu(const Tensor& x, int64_t diagonal = 0);
Tensor tril(const Tensor& x, int64_t diagonal = 0);
// Matrices with x's last dimension on a diagonal, and zeros elsewhere.
Tensor diag_embed(const Tensor& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1);

}  // namespace weft
