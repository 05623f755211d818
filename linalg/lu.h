#pragma once

// LU factorization with partial pivoting. Like the rest of weft::linalg, it takes batches of matrices (..., m, n) in
// float32, float64, complex64 and complex128.

#include "weft/core/tensor.h"

namespace weft::linalg {

// What lu_solve() takes: (..., n, n) and (..., n).
struct LuFactors {
  // L below the diagonal, without its ones, and U on and above it. Each matrix is column-major.
  Tensor lu;
  // int32, as in LAPACK: in turn, row i (from 1) was swapped with row pivots[i].
  Tensor pivots;
};

// Factors square matrices as P L U. It throws if a pivot is exactly zero, and so waits for a GPU.
LuFactors lu_factor(const Tensor& a, bool pivot = true);

// LuFactors, and which matrices were singular.
struct LuFactorsAndInfo {
  Tensor lu;
  Tensor pivots;
  // int32 (...): 0, or the position (from 1) of the first zero pivot.
  Tensor info;
};

// The same without the check or the wait.
LuFactorsAndInfo lu_factor_ex(const Tensor& a, bool pivot = true);

// A permutation, a lower triangle with ones on its diagonal, and an upper triangle.
struct Plu {
  // (..., m, m), or empty without pivoting.
  Tensor p;
  // (..., m, k) and (..., k, n), where k = min(m, n).
  Tensor l, u;
};

// a = p @ l @ u, for matrices of any shape and rank.
Plu lu(const Tensor& a, bool pivot = true);

// Which system the factors of A are to solve.
struct LuSolveOptions {
  // False solves X A = B.
  bool left = true;
  // Puts A's conjugate transpose in the place of A.
  bool adjoint = false;
};

// Solves A X = B for matrices B, given lu_factor(A). A pivot outside 1 to n is an error, like a bad index.
Tensor lu_solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, LuSolveOptions options = {});

}  // namespace weft::linalg
