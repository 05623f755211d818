#pragma once

// Weft's own GPU kernels for LU with partial pivoting, behind factor_lu() and solve_with_lu().

#include "weft/core/tensor.h"

namespace weft::linalg::batched {

// Whether they are faster than the vendor's for these square matrices, and the settings allow them.
bool should_factor(const Tensor& a);
bool should_solve(const Tensor& lu);

void factor(const Tensor& a, const Tensor& lu, const Tensor& pivots, const Tensor& info);
void solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, const Tensor& x, bool adjoint);

}  // namespace weft::linalg::batched
