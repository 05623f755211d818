#pragma once

#include "weft/core/tensor.h"

namespace weft {

// The dtype in which a product takes x: the Autocast's, if there is one and x is float32 or a half type.
DType autocast_type(const Tensor& x);
// x in that dtype, as an argument of `op`.
Tensor autocast(const char* op, const Tensor& x);

}  // namespace weft
