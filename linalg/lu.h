#pragma once

#include "weft/core/tensor.h"

namespace weft::linalg {

struct LuFactors {
  // L below the diagonal, without its ones, and U on and above it. Each matrix is column-major.
  Tensor lu;
  // int32, as in LAPACK: in turn, row i (from 1) was swapped with row pivots[i].
  Tensor pivots;
};

// Factors square matrices (..., n, n) as P L U with partial pivoting, on their own device: with cuSOLVER on a GPU
// and Eigen on the CPU. It takes float32, float64, complex64 and complex128, and has no gradient. It throws if a
// pivot is exactly zero, and so waits for a GPU.
LuFactors lu_factor(const Tensor& a);

struct LuFactorsAndInfo {
  Tensor lu;
  Tensor pivots;
  // int32 (...): 0, or the position (from 1) of the first zero pivot.
  Tensor info;
};

// The same without the check or the wait.
LuFactorsAndInfo lu_factor_ex(const Tensor& a);

}  // namespace weft::linalg
