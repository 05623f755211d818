#pragma once

// Square linear systems. The batch dimensions of A and B broadcast.

#include "weft/core/tensor.h"

namespace weft::linalg {

// Solves A X = B, or X A = B if not `left`. B holds vectors if it has one dimension, or A's shape without the last.
// It throws if A is singular, and so waits for a GPU.
Tensor solve(const Tensor& a, const Tensor& b, bool left = true);
// The inverse, with the same check.
Tensor inv(const Tensor& a);

// What the _ex forms give. A matrix's result means nothing unless its info is 0.
struct ResultAndInfo {
  Tensor result;
  // int32, one for each matrix of A: 0, or the position (from 1) at which its factorization failed.
  Tensor info;
};

// The same without the check or the wait.
ResultAndInfo solve_ex(const Tensor& a, const Tensor& b, bool left = true);
ResultAndInfo inv_ex(const Tensor& a);

// How solve_triangular() reads A, and on which side it stands.
struct TriangularOptions {
  // Which triangle of A is read.
  bool upper = false;
  // False solves X A = B.
  bool left = true;
  // Takes the diagonal to be ones, without reading it.
  bool unitriangular = false;
};

// Solves A X = B for matrices B. A zero on the diagonal gives infinities or NaN.
Tensor solve_triangular(const Tensor& a, const Tensor& b, TriangularOptions options);

}  // namespace weft::linalg
