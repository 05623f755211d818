#pragma once

#include "weft/core/dtype.h"

namespace weft::kernels::cpu {

struct GemmOperand {
  void* data;
  int64_t leading;
  bool is_row_major;
};

// out = a @ b, in float64 or a complex type, with a row-major result.
struct Gemm {
  DType dtype;
  int64_t rows, cols, inner;
  GemmOperand a, b, out;
};

// Eigen picks its instructions when it is compiled, so eigen_gemm.cc is compiled once for each set.
// clang-format off
namespace baseline { void gemm(const Gemm& problem); }
namespace avx2 { void gemm(const Gemm& problem); }
namespace avx512 { void gemm(const Gemm& problem); }
// clang-format on

}  // namespace weft::kernels::cpu
