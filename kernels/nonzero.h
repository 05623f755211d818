#pragma once

#include "weft/core/tensor.h"

namespace weft::kernels {

// An int64 row of coordinates for each true element of a row-major bool tensor. It waits for the device to count them.
Tensor true_coordinates(const Tensor& mask);

}  // namespace weft::kernels
