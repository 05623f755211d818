#pragma once

// Using the successive row swaps of an LU factorization A = P L U. A pivot that is out of range swaps nothing.

#include "weft/core/tensor.h"

namespace weft::linalg {

// P^T x, whose row i is x's row order[i]; or with `inverse`, P x. It is differentiable, and the pivots broadcast.
Tensor permute_rows(const Tensor& x, const Tensor& pivots, bool inverse);
// The same off the tape, into a tensor of x's shape.
void permute_rows_into(const Tensor& out, const Tensor& x, const Tensor& pivots, bool inverse);

// P, with the rows, dtype and batch shape of `lu`.
Tensor permutation_matrix(const Tensor& lu, const Tensor& pivots);

// A dense copy that is safe to index with. A pivot outside 1 to n is a Fault of lu_solve.
Tensor checked_pivots(const Tensor& pivots);

}  // namespace weft::linalg
