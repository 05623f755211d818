#pragma once

#include <optional>

#include "weft/core/tensor.h"

namespace weft::linalg {

// sum(|x|^ord)^(1 / ord) over `dims`, for any floating or complex dtype. An order of infinity, -infinity or 0 gives the
// largest magnitude, the smallest, or the count of nonzeros. x is first widened to `dtype`, if that is given.
Tensor vector_norm(const Tensor& x, double ord = 2, const Dims& dims = {}, bool keepdim = false,
                   std::optional<DType> dtype = {});

}  // namespace weft::linalg
