#pragma once

#include <library_types.h>

#include "weft/core/dtype.h"

namespace weft::kernels::cuda {

// cuBLAS's and cuSOLVER's name for a floating or complex dtype.
constexpr cudaDataType data_type(DType dtype) {
  switch (dtype) {
    case kFloat16: return CUDA_R_16F;
    case kBFloat16: return CUDA_R_16BF;
    case kFloat32: return CUDA_R_32F;
    case kFloat64: return CUDA_R_64F;
    case kComplex64: return CUDA_C_32F;
    default: return CUDA_C_64F;
  }
}

}  // namespace weft::kernels::cuda
