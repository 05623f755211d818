#pragma once

#include "weft/core/dtype.h"
#include "weft/kernels/cpu/isa.h"

namespace weft::kernels::cpu {

// The dtype in which the CPU's libraries multiply `dtype`. oneDNN has bfloat16 from AVX-512 on.
inline DType library_type(DType dtype) {
  return dtype == kFloat16 || (dtype == kBFloat16 && host_isa() != Isa::kAvx512) ? kFloat32 : dtype;
}

}  // namespace weft::kernels::cpu
