#pragma once

// Every square LU factorization with pivoting, and every solve with LU factors, is a call of factor_lu() or
// solve_with_lu(), which choose the kernels. Nothing here checks its arguments or touches the tape.

#include "weft/linalg/lu.h"

namespace weft::linalg {

// `a` is square and not empty, and has any strides. `out` is allocated, with dense column-major matrices.
void factor_lu(const Tensor& a, const LuFactorsAndInfo& out);

// Solves A x = b, or A^H x = b. The inputs are expanded to x's batch shape, and have any strides. x is allocated,
// dense, row-major and not empty.
void solve_with_lu(const Tensor& lu, const Tensor& pivots, const Tensor& b, const Tensor& x, bool adjoint);

// factor_lu() by cuSOLVER or the CPU. It takes any shape, and swaps no rows if out.pivots is undefined.
void factor_lu_generally(const Tensor& a, const LuFactorsAndInfo& out);

}  // namespace weft::linalg
