#pragma once

#include "weft/core/tensor.h"

namespace weft::kernels {

// The running sums of x along `dim`, row-major, in `dtype`: int32, int64, or x's own floating or complex type.
Tensor running_sum(const Tensor& x, int dim, DType dtype);

}  // namespace weft::kernels
