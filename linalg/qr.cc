#include "weft/linalg/qr.h"

#include "weft/kernels/basic.h"
#include "weft/linalg/backends.h"
#include "weft/linalg/matrices.h"
#include "weft/linalg/triangular.h"

namespace weft::linalg {
namespace {

constexpr PerDevice kReflectors("qr", cpu::prepare_reflectors, WEFT_IF_CUDA(cuda::prepare_reflectors));

// The libraries may square a column's elements. Scaling a column scales R's, and leaves the reflectors as they are.
constexpr Formula kScaleColumns("scale_columns", [](Builder& b) {
  const Shape& sizes = b.input(0).sizes();
  b.iterate(sizes, 1 << (sizes.size() - 2));
  const Expr x = b.load(0), scale = where(scale_of(x) > 0, scale_of(x), 1);
  b.store(0, x / scale);
  b.store_kept(1, scale);
});

constexpr Formula kUnscaledUpper("unscaled_upper", [](Builder& b) {
  iterate_over_input(b);
  b.store(0, where(row_index(b) <= column_index(b), b.load(0) * b.load(1), 0));
});

// The first columns of the product of the reflectors I - tau v v^H. A panel V of them is I - V T V^H, where
// T = (I + tau striu(V^H V))^-1 tau, so the work is batched products. cuSOLVER would take one matrix at a time.
Tensor multiply_reflectors(const Tensor& packed, const Tensor& tau, int64_t columns) {
  const int64_t count = tau.size(-1), panel = packed.device().is_cpu() ? 64 : 512;
  Tensor q = allocate_per_matrix("qr", packed, {packed.size(-2), columns}, packed.dtype());
  kernels::copy(q, eye(packed.size(-2), columns, packed.options()));
  for (int64_t end = count; end > 0 && q.numel() > 0;) {
    const int64_t first = (end - 1) / panel * panel;
    const Tensor v = unit_lower(packed.slice(-2, first).slice(-1, first, end));
    const Tensor weighted = tau.slice(-1, first, end).unsqueeze(-1) * adjoint(v);
    const Tensor rest = q.slice(-2, first).slice(-1, first);
    // The last panel meets the identity.
    const Tensor x = end == count ? weighted.narrow(-1, 0, columns - first) : product(weighted, rest);
    const Tensor coupling = product(weighted, v), solved = kernels::packed(x);
    substitute(coupling, solved, {.upper = true, .unitriangular = true});
    rest.sub_(product(v, solved));
    end = first;
  }
  return q;
}

// For reduced factors.
Tensor qr_gradient(const Tensor& q, const Tensor& r, const Tensor& grad_q, const Tensor& grad_r) {
  const int64_t side = r.size(-2);
  if (r.size(-1) > side) {
    // Past the leading square, R is Q^H times the rest of A.
    const Tensor grad_rest = grad_r.slice(-1, side), share = product(q, product(r.slice(-1, side), adjoint(grad_rest)));
    return cat(
        {qr_gradient(q, r.narrow(-1, 0, side), grad_q + share, grad_r.narrow(-1, 0, side)), product(q, grad_rest)}, -1);
  }
  const Tensor r_h = adjoint(r), mixed = product(triu(grad_r), r_h) - product(adjoint(q), grad_q);
  const Tensor above = triu(mixed, 1), hermitian = above + adjoint(above) + diag_embed(real(diagonal_of(mixed)));
  return solve_triangular(r_h, grad_q + product(q, hermitian), {.upper = false, .left = false});
}

}  // namespace

QrFactors qr(const Tensor& a, QrMode mode) {
  check_matrices("qr", a);
  const int64_t rows = a.size(-2), side = std::min(rows, a.size(-1));
  const int64_t columns = mode == QrMode::kComplete ? rows : side;
  const Tensor packed = allocate_column_major("qr", a, rows, a.size(-1));
  const Tensor tau = allocate_per_matrix("qr", a, {side}, a.dtype());
  const Tensor r = allocate_column_major("qr", a, columns, a.size(-1));
  if (a.numel() > 0) {
    const Tensor scales = allocate_per_matrix("qr", a, {1, a.size(-1)}, real_type(a.dtype()));
    const Tensor top = packed.narrow(-2, 0, columns);
    submit({kScaleColumns, {a}, {packed, scales}});
    submit({kReflectors, {packed}, {packed, tau}});
    submit({kUnscaledUpper, {top, scales}, {r}});
  }
  const bool is_tracked = autograd::tracks({a}), wants_q = mode != QrMode::kR;
  const Tensor q = wants_q || is_tracked ? multiply_reflectors(packed, tau, columns) : Tensor();
  if (is_tracked) {
    autograd::record("qr", {q, r}, {a},
                     [q = Saved::output(q), r = Saved::output(r, 1), is_unique = columns == side](Backward& backward) {
                       if (!is_unique) fail("qr", "the complete factors of a tall matrix have no gradient");
                       backward.give(
                           0, qr_gradient(*q, *r, grad_or_zeros(backward, 0, *q), grad_or_zeros(backward, 1, *r)));
                     });
  }
  return {wants_q ? q : empty({0}, a.options()), r};
}

}  // namespace weft::linalg
