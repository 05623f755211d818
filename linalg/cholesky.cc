#include "weft/linalg/cholesky.h"

#include "weft/kernels/basic.h"
#include "weft/linalg/backends.h"
#include "weft/linalg/matrices.h"

namespace weft::linalg {
namespace {

constexpr PerDevice kCholesky("cholesky", cpu::prepare_cholesky, WEFT_IF_CUDA(cuda::prepare_cholesky));

// cuSOLVER does not always take a NaN for a failure.
constexpr Formula kCholeskyInfo("cholesky_info", [](Builder& b) {
  iterate_over_input(b, 1);
  const Expr reported = b.load_kept(1);
  b.store_kept(0, where(reported != 0, reported, first_position(b, isnan(b.load(0)))));
});

Tensor cholesky_gradient(const Tensor& lower, const Tensor& grad) {
  const Tensor lower_h = adjoint(lower), half = 0.5 * tril(product(lower_h, grad));
  const Tensor inner = solve_triangular(lower_h, half + adjoint(tril(half, -1)), {.upper = true});
  return solve_triangular(lower, inner, {.upper = false, .left = false});
}

ResultAndInfo factor(const char* op, const Tensor& a, bool upper) {
  check_square(op, a);
  // U is the transpose of the lower factor of A^T.
  const auto oriented = [upper](const Tensor& x) { return upper ? x.detach().mT() : x; };
  const Tensor lower = allocate_column_major(op, a, a.size(-1), a.size(-1));
  const Tensor info = allocate_per_matrix(op, a, {}, kInt32);
  if (a.numel() == 0) {
    kernels::fill(info, 0);
  } else {
    const Tensor reported = allocate_like(info, kInt32), diagonal = diagonal_of(lower);
    kernels::copy(lower, oriented(a));
    submit({kCholesky, {lower}, {lower, reported}});
    submit({kCholeskyInfo, {diagonal, reported}, {info}});
    lower.tril_();
  }
  const Tensor out = alias(oriented(lower));
  if (autograd::tracks({a})) {
    autograd::record(op, {out}, {a}, [out = Saved::output(out), upper](const Tensor& grad) {
      return upper ? cholesky_gradient(adjoint(*out), adjoint(grad)) : cholesky_gradient(*out, grad);
    });
  }
  return {out, info};
}

}  // namespace

ResultAndInfo cholesky_ex(const Tensor& a, bool upper) { return factor("cholesky_ex", a, upper); }

Tensor cholesky(const Tensor& a, bool upper) {
  const auto [out, info] = factor("cholesky", a, upper);
  check_info("cholesky", info, "is not positive definite: its leading minor of order", "is not positive");
  return out;
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  check_square("cholesky_solve", factor);
  check_system("cholesky_solve", factor, b, /*left=*/true);
  const Tensor other = adjoint(factor);
  const Tensor halfway = solve_triangular(upper ? other : factor, b, {.upper = false});
  return solve_triangular(upper ? factor : other, halfway, {.upper = true});
}

}  // namespace weft::linalg
