#pragma once

// Eigenvalues and singular values. A matrix that holds an infinity or NaN, or for which the iteration fails, gets NaN
// for all its results. Vectors are unique only up to sign or phase, and have a gradient only where values are distinct.

#include "weft/core/tensor.h"

namespace weft::linalg {

// PyTorch's UPLO: the half of the matrix that is read.
enum class Triangle : uint8_t { kLower, kUpper };

// (..., n) and (..., n, n).
struct Eigenpairs {
  // Real and ascending.
  Tensor eigenvalues;
  // In the columns.
  Tensor eigenvectors;
};

// For Hermitian matrices, of which one triangle is read. The gradient is for Hermitian changes of A.
Eigenpairs eigh(const Tensor& a, Triangle uplo = Triangle::kLower);
// Only the values, which is faster.
Tensor eigvalsh(const Tensor& a, Triangle uplo = Triangle::kLower);

// With k = min(m, n): (..., m, k), (..., k) and (..., k, n), unless u and vh are square.
struct SvdFactors {
  Tensor u;
  // Real and descending.
  Tensor s;
  Tensor vh;
};

// a = u @ diag(s) @ vh. With `full_matrices`, u and vh are square, and their extra vectors have no gradient.
SvdFactors svd(const Tensor& a, bool full_matrices = true);
// Only s, which is faster.
Tensor svdvals(const Tensor& a);

}  // namespace weft::linalg
