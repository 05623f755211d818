#pragma once

#include "weft/core/tensor.h"

namespace weft {

// x itself if it has this dtype and these dense strides, and otherwise a differentiable copy that has.
Tensor to_layout(const Tensor& x, DType dtype, const Shape& strides);

// x with dimension 1 innermost in memory, which is how convolutions lay out images.
Tensor channels_last(const Tensor& x);

}  // namespace weft
