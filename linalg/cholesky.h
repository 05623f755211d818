#pragma once

#include "weft/linalg/solve.h"

namespace weft::linalg {

// The lower triangular L with A = L L^H, or the upper U with A = U^H U. Only that triangle of A is read, and the
// gradient is for Hermitian changes of A. It throws unless A is positive definite, and so waits for a GPU.
Tensor cholesky(const Tensor& a, bool upper = false);
// The same without the check or the wait.
ResultAndInfo cholesky_ex(const Tensor& a, bool upper = false);

// Solves A X = B for matrices B, given cholesky(A, upper).
Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper = false);

}  // namespace weft::linalg
