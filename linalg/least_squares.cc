#include "weft/linalg/least_squares.h"

#include <cmath>

#include "weft/linalg/matrices.h"
#include "weft/linalg/qr.h"
#include "weft/linalg/spectral.h"
#include "weft/ops/reduce.h"

namespace weft::linalg {
namespace {

// For an R whose columns are scaled to a largest magnitude of 1, the inputs are its diagonal and the largest magnitude
// in each column of its inverse. That is large where the column is the small difference of large ones before it. The
// scalar is the level of rounding noise.
constexpr Formula kFirstDependent("first_dependent", [](Builder& b) {
  iterate_over_input(b, 1);
  const Expr growth = b.load(1), noise = b.scalar(0, growth.dtype());
  b.store_kept(0, first_position(b, (abs(b.load(0)) <= noise) | (growth * noise >= 1)));
});

// Golub and Pereyra's formula, which unlike the SVD's own gradient allows equal singular values. A is not wide.
Tensor pinv_gradient(const Tensor& a, const Tensor& x, const Tensor& grad) {
  const Tensor x_h = adjoint(x), grad_h = adjoint(grad);
  const Tensor columns = product(grad_h, product(x, x_h)), rows = product(x_h, product(x, grad_h));
  return columns - product(a, product(x, columns)) + rows - product(rows, product(x, a)) -
         product(x_h, product(grad, x_h));
}

Tensor pseudoinverse(const char* op, const Tensor& a, PinvOptions options) {
  if (a.size(-2) < a.size(-1)) return pseudoinverse(op, a.mT(), options).mT();
  const double rtol =
      options.rtol.value_or(options.atol > 0 ? 0 : static_cast<double>(a.size(-2)) * epsilon_of(a.dtype()));
  if (!(options.atol >= 0 && rtol >= 0))
    fail(op, "tolerances cannot be negative, but got ", options.atol, " and ", rtol);
  const auto [u, s, vh] = svd(a.detach(), /*full_matrices=*/false);
  const Tensor inverted = where(s <= clamp(rtol * s.slice(-1, 0, 1), options.atol), 0, reciprocal(s));
  Tensor x = alias(product(adjoint(vh) * inverted.unsqueeze(-2), adjoint(u)));
  if (!autograd::tracks({a})) return x;
  autograd::record(op, {x}, {a},
                   [a = Saved(a), x = Saved::output(x)](const Tensor& grad) { return pinv_gradient(*a, *x, grad); });
  return x;
}

// The first column of the factored matrices, of `rows` rows, that lies in the span of those before it.
Tensor first_dependent(const char* op, const Tensor& r, int64_t rows) {
  if (r.numel() == 0) return zeros(batch_of(r), {kInt32, r.device()});
  // No library sums many rows of float32 one by one, but some do in float64.
  const auto count = static_cast<double>(rows);
  const double noise = std::max(8 * std::cbrt(count) * epsilon_of(r.dtype()), count * epsilon_of(kFloat64));
  const Tensor largest = abs(r.detach()).amax(-2, true), scaled = r.detach() / where(largest == 0, 1, largest);
  const Tensor identity = identity_like(r), diagonal = diagonal_of(scaled);
  // A zero on the diagonal would spoil the inverse's earlier columns.
  const Tensor regular = where(abs(scaled) <= noise, scaled + identity, scaled);
  const Tensor growth = abs(solve_triangular(regular, identity, {.upper = true})).amax(-2);
  Tensor info = allocate_per_matrix(op, r, {}, kInt32);
  submit({kFirstDependent, {diagonal, growth}, {info}, {}, {noise}});
  return info;
}

ResultAndInfo solve_by_qr(const char* op, const Tensor& a, const Tensor& b) {
  const int64_t rows = a.size(-2), cols = a.size(-1);
  if (rows < cols) {
    const auto [q, r] = qr(adjoint(a));
    return {product(q, solve_triangular(adjoint(r), b, {.upper = false})), first_dependent(op, r, cols)};
  }
  if (autograd::tracks({a, b}) || b.size(-1) > cols || batch_of(a) != batch_of(b)) {
    const auto [q, r] = qr(a);
    return {solve_triangular(r, product(adjoint(q), b), {.upper = true}), first_dependent(op, r, rows)};
  }
  // Factoring B along with A leaves Q^H B beside R, without forming Q.
  const Tensor both = qr(cat({a, b}, -1), QrMode::kR).r.narrow(-2, 0, cols), r = both.narrow(-1, 0, cols);
  return {solve_triangular(r, both.slice(-1, cols), {.upper = true}), first_dependent(op, r, rows)};
}

ResultAndInfo fit(const char* op, const Tensor& a, const Tensor& b, std::optional<double> rcond) {
  check_matrices(op, a);
  const bool has_vectors = holds_vectors(op, a, b);
  const Tensor sides = has_vectors ? b.unsqueeze(-1) : b;
  check_system(op, a, sides, /*left=*/true);
  const auto [x, info] =
      rcond ? ResultAndInfo{product(pseudoinverse(op, a, {.rtol = rcond}), sides)} : solve_by_qr(op, a, sides);
  return {has_vectors ? x.squeeze(-1) : x, info};
}

}  // namespace

Tensor pinv(const Tensor& a, PinvOptions options) {
  check_matrices("pinv", a);
  return pseudoinverse("pinv", a, options);
}

ResultAndInfo lstsq_ex(const Tensor& a, const Tensor& b) { return fit("lstsq_ex", a, b, {}); }

Tensor lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond) {
  const auto [x, info] = fit("lstsq", a, b, rcond);
  if (!rcond) {
    check_info("lstsq", info, a.size(-2) < a.size(-1) ? "lacks full rank: row" : "lacks full rank: column",
               "depends on those before it; pass rcond");
  }
  return x;
}

}  // namespace weft::linalg
