#include "weft/linalg/factored.h"

#include "weft/kernels/basic.h"
#include "weft/linalg/lu_backends.h"

namespace weft::linalg {
namespace {

// Up to this size, the batched kernels for square matrices repay padding.
constexpr int64_t kLargestPadded = 128;

// A zero row or column is never preferred as a pivot, so it leaves the other factors as they would be.
void factor_padded(const char* op, const Tensor& a, const LuFactorsAndInfo& out) {
  const int64_t rows = a.size(-2), cols = a.size(-1), side = std::max(rows, cols), steps = std::min(rows, cols);
  const auto corner = [&](const Tensor& x) { return x.narrow(-2, 0, rows).narrow(-1, 0, cols); };
  const Tensor padded = zeros(batch_of(a) + Shape{side, side}, a.options());
  kernels::copy(corner(padded), a);
  const auto [lu, pivots, info] = factors_of(op, padded);
  kernels::copy(out.lu, corner(lu));
  kernels::copy(out.pivots, pivots.narrow(-1, 0, steps));
  kernels::copy(out.info, where(info > steps, 0, info));
}

}  // namespace

LuFactorsAndInfo factors_of(const char* op, const Tensor& a, bool pivot) {
  const int64_t rows = a.size(-2), cols = a.size(-1), steps = std::min(rows, cols);
  LuFactorsAndInfo out{allocate_column_major(op, a, rows, cols), allocate_per_matrix(op, a, {steps}, kInt32),
                       allocate_per_matrix(op, a, {}, kInt32)};
  if (a.numel() == 0) {
    kernels::fill(out.info, 0);
  } else if (!pivot) {
    factor_lu_generally(a, {out.lu, {}, out.info});
    kernels::copy(out.pivots, arange(1, steps + 1, 1, out.pivots.options()));
  } else if (rows == cols) {
    factor_lu(a, out);
  } else if (a.device().is_cuda() && !settings().vendor_kernels && std::max(rows, cols) <= kLargestPadded) {
    factor_padded(op, a, out);
  } else {
    factor_lu_generally(a, out);
  }
  return out;
}

Tensor solution_from(const char* op, const LuFactors& factors, const Tensor& b, bool adjoint) {
  const Shape batch = broadcast_shapes(op, batch_of(factors.lu), batch_of(b));
  Tensor x = allocate(op, batch + matrix_shape(b), b.dtype(), b.device());
  if (x.numel() > 0)
    solve_with_lu(over_batch(factors.lu, batch), over_batch(factors.pivots, batch, 1), over_batch(b, batch), x,
                  adjoint);
  return x;
}

Tensor solve_factored(const char* op, const Tensor& a, const LuFactors& factors, const Tensor& b, bool adjoint) {
  Tensor x = solution_from(op, factors, b, adjoint);
  if (!autograd::tracks({a, b})) return x;
  autograd::record(op, {x}, {a, b},
                   [op, saved = SavedFactors(a, factors), x = Saved::output(x), adjoint](Backward& backward) {
                     const Tensor grad_b = solve_factored(op, saved.a(), saved.factors(), backward.grad(), !adjoint);
                     backward.give(1, grad_b);
                     if (!backward.needs(0)) return;
                     backward.give(0, product(-(adjoint ? *x : grad_b), linalg::adjoint(adjoint ? grad_b : *x)));
                   });
  return x;
}

}  // namespace weft::linalg
