#include "weft/linalg/det.h"

#include <bit>

#include "weft/linalg/factored.h"
#include "weft/linalg/spectral.h"
#include "weft/ops/reduce.h"

namespace weft::linalg {
namespace {

// U's diagonal, negated at each swap of rows.
Expr signed_pivots(Builder& b) {
  iterate_over_input(b, 1);
  const Expr value = b.load(0);
  return where(b.load(1) == column_index(b) + 1, value, -value);
}

// Adding zero turns -0 into 0.
constexpr Formula kDet("det", [](Builder& b) { b.store_kept(0, prod(signed_pivots(b)) + 0); });

constexpr Formula kSlogdet("slogdet", [](Builder& b) {
  const Expr value = signed_pivots(b);
  b.store_kept(0, prod(sgn(value)) + 0);
  b.store_kept(1, sum(log(abs(value))));
});

Tensor as_matrices(const Tensor& numbers) { return numbers.unsqueeze(-1).unsqueeze(-1); }

Tensor determinant_of(const Tensor& diagonal, const Tensor& pivots) {
  Tensor out = allocate("det", diagonal.sizes().slice(0, diagonal.dim() - 1), diagonal.dtype(), diagonal.device());
  submit({kDet, {diagonal, pivots}, {out}});
  return out;
}

// The libraries are slow on millions of tiny matrices.
Tensor block_product(const Tensor& a, const Tensor& b) {
  return a.size(-1) <= 8 ? (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2) : product(a, b);
}

// det(U) U^-1 for the upper triangles, without a division. Diagonal blocks are joined in pairs, by
// adj [A B; 0 D] = [det(D) adj(A), -adj(A) B adj(D); 0, det(A) adj(D)].
Tensor upper_adjugate(const Tensor& packed) {
  const int64_t n = packed.size(-1), count = batch_of(packed).product();
  const auto side = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n)));
  const auto corner = [n](const Tensor& x) { return x.narrow(-2, 0, n).narrow(-1, 0, n); };
  const Tensor upper = repeat(eye(side, packed.options()), {count, 1, 1});
  corner(upper).copy_(packed.reshape({count, n, n}));
  Tensor determinants = as_matrices(diagonal_of(upper)), adjugates = ones_like(determinants);
  const auto firsts = [](const Tensor& x) { return x.slice(1, 0, {}, 2); };
  const auto seconds = [](const Tensor& x) { return x.slice(1, 1, {}, 2); };
  for (int64_t size = 1; size < side; size *= 2) {
    const Tensor blocks = movedim(diagonal(upper.view({count, side / size, size, side / size, size}), 1, 1, 3), -1, 1);
    const Tensor first = firsts(adjugates), second = seconds(adjugates);
    const Tensor between = -block_product(block_product(first, firsts(blocks)), second);
    adjugates = cat({cat({first * seconds(determinants), between}, -1),
                     cat({zeros_like(between), second * firsts(determinants)}, -1)},
                    -2);
    determinants = firsts(determinants) * seconds(determinants);
  }
  return corner(adjugates).reshape(packed.sizes());
}

// Entry (i, j) is the product of all the descending values but those two, and the diagonal is 0. It divides only
// a smaller value by a larger one.
Tensor products_without_pairs(const Tensor& s) {
  const int64_t n = s.size(-1);
  const Tensor position = arange(n, {.device = s.device()}), divisor = where(s == 0, 1, s);
  const auto exchanged_for = [&](int64_t last) { return where(position >= last, 1, s.narrow(-1, last, 1) / divisor); };
  const Tensor rows = prod(s.narrow(-1, 0, n - 2), -1, true) * exchanged_for(n - 2);
  const Tensor above = triu(rows.unsqueeze(-1) * exchanged_for(n - 1).unsqueeze(-2), 1);
  return above + above.mT();
}

// The determinant's second derivative along `direction`, which is simple between the singular vectors.
Tensor hessian_product(const Tensor& a, const Tensor& direction) {
  if (a.size(-1) < 2) return zeros_like(a);
  const auto [u, s, vh] = svd(a);
  const Tensor weights = products_without_pairs(s), rotated = product(u.mT(), direction, vh.mT());
  const Tensor inner = diag_embed((weights * diagonal_of(rotated).unsqueeze(-2)).sum(-1)) - weights * rotated.mT();
  return as_matrices(conj(det(u) * det(vh))) * product(u, inner, vh);
}

// The determinant's gradient, adj(A)^H = det(P) P L^-H adj(U)^H, which exists even where A^-1 does not.
Tensor conjugate_cofactors(const Tensor& a, const LuFactors& factors) {
  if (a.numel() == 0) return zeros_like(a);
  const Tensor lower = unit_lower(factors.lu), sign = determinant_of(diagonal_of(lower), factors.pivots);
  const Tensor sides = as_matrices(sign) * adjoint(upper_adjugate(factors.lu));
  Tensor out = solution_from("det", {lower, factors.pivots}, sides, /*adjoint=*/true);
  if (!autograd::tracks({a})) return out;
  // The cofactors themselves are holomorphic in A, so they are what goes on the tape.
  out = alias(conj(out));
  autograd::record("det", {out}, {a}, [a = Saved(a)](const Tensor& grad) { return hessian_product(*a, grad); });
  return conj(out);
}

}  // namespace

Tensor det(const Tensor& a) {
  check_square("det", a);
  const auto [packed, pivots, info] = factors_of("det", a);
  Tensor out = determinant_of(diagonal_of(packed), pivots);
  if (!autograd::tracks({a})) return out;
  autograd::record("det", {out}, {a}, [saved = SavedFactors(a, {packed, pivots})](const Tensor& grad) {
    return as_matrices(grad) * conjugate_cofactors(saved.a(), saved.factors());
  });
  return out;
}

SignAndLog slogdet(const Tensor& a) {
  constexpr const char* kOp = "slogdet";
  check_square(kOp, a);
  const auto [packed, pivots, info] = factors_of(kOp, a);
  SignAndLog out{allocate_per_matrix(kOp, a, {}, a.dtype()), allocate_per_matrix(kOp, a, {}, real_type(a.dtype()))};
  const Tensor diagonal = diagonal_of(packed);
  submit({kSlogdet, {diagonal, pivots}, {out.sign, out.logabsdet}});
  if (!autograd::tracks({a})) return out;
  autograd::record(kOp, {out.sign, out.logabsdet}, {a},
                   [saved = SavedFactors(a, {packed, pivots}), sign = Saved::output(out.sign)](Backward& backward) {
                     const Tensor a = saved.a();
                     Tensor weight = grad_or_zeros(backward, 1, real(*sign));
                     if (is_complex(a.dtype()) && backward.grad(0).defined())
                       weight = make_complex(weight, imag(conj(*sign) * backward.grad(0)));
                     const Tensor inverse_h = solve_factored(kOp, a, saved.factors(), identity_like(a), true);
                     backward.give(0, as_matrices(weight) * inverse_h);
                   });
  return out;
}

}  // namespace weft::linalg
