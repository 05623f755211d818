#include "weft/linalg/lu.h"

#include "weft/linalg/factored.h"
#include "weft/linalg/pivots.h"
#include "weft/linalg/solve.h"

namespace weft::linalg {
namespace {

// L^-H x and x U^-H, for square packed factors.
Tensor through_lower(const Tensor& packed, const Tensor& x) {
  return solve_triangular(adjoint(packed), x, {.upper = true, .unitriangular = true});
}

Tensor through_upper(const Tensor& packed, const Tensor& x) {
  return solve_triangular(adjoint(packed), x, {.upper = false, .left = false});
}

// The gradient of P^T A, from that of its packed factors.
Tensor permuted_gradient(const Tensor& packed, const Tensor& grad) {
  const int64_t side = std::min(packed.size(-2), packed.size(-1));
  if (packed.size(-2) == packed.size(-1)) {
    const Tensor inner = tril(product(adjoint(unit_lower(packed)), tril(grad, -1)), -1) +
                         triu(product(triu(grad), adjoint(triu(packed))));
    return through_upper(packed, through_lower(packed, inner));
  }
  // Past the leading square, U is L^-1 times the rest of a wide matrix, and L is the rest of a tall one times U^-1.
  const bool is_wide = packed.size(-1) > side;
  const int dim = is_wide ? -1 : -2;
  const Tensor square = packed.narrow(dim, 0, side), rest = adjoint(packed.slice(dim, side));
  const Tensor grad_rest = (is_wide ? through_lower : through_upper)(square, grad.slice(dim, side));
  const Tensor share = is_wide ? tril(product(grad_rest, rest), -1) : triu(product(rest, grad_rest));
  return cat({permuted_gradient(square, grad.narrow(dim, 0, side) - share), grad_rest}, dim);
}

LuFactorsAndInfo tracked_factors(const char* op, const Tensor& a, bool pivot) {
  LuFactorsAndInfo out = factors_of(op, a, pivot);
  if (!autograd::tracks({a})) return out;
  autograd::record(op, {out.lu}, {a}, [packed = Saved::output(out.lu), pivots = Saved(out.pivots)](const Tensor& grad) {
    return permute_rows(permuted_gradient(*packed, grad), *pivots, /*inverse=*/true);
  });
  return out;
}

// The gradient of the packed factors, where that of A is -left right^H.
Tensor factor_gradient(const Tensor& packed, const Tensor& pivots, const Tensor& left, const Tensor& right) {
  const Tensor permuted = -permute_rows(left, pivots, /*inverse=*/false);
  return tril(product(permuted, adjoint(product(triu(packed), right))), -1) +
         triu(product(adjoint(unit_lower(packed)), permuted, adjoint(right)));
}

Tensor solve_left(const Tensor& packed, const Tensor& pivots, const Tensor& b, bool adjoint) {
  Tensor x = solution_from("lu_solve", {packed, pivots}, b, adjoint);
  if (!autograd::tracks({packed, b})) return x;
  autograd::record("lu_solve", {x}, {packed, b},
                   [packed = Saved(packed), pivots = Saved(pivots), x = Saved::output(x), adjoint](Backward& backward) {
                     const Tensor grad_b = solve_left(*packed, *pivots, backward.grad(), !adjoint);
                     backward.give(1, grad_b);
                     if (!backward.needs(0)) return;
                     backward.give(0, factor_gradient(*packed, *pivots, adjoint ? *x : grad_b, adjoint ? grad_b : *x));
                   });
  return x;
}

}  // namespace

LuFactorsAndInfo lu_factor_ex(const Tensor& a, bool pivot) {
  check_square("lu_factor_ex", a);
  return tracked_factors("lu_factor_ex", a, pivot);
}

LuFactors lu_factor(const Tensor& a, bool pivot) {
  check_square("lu_factor", a);
  const auto [packed, pivots, info] = tracked_factors("lu_factor", a, pivot);
  check_not_singular("lu_factor", info);
  return {packed, pivots};
}

Plu lu(const Tensor& a, bool pivot) {
  check_matrices("lu", a);
  const auto [packed, pivots, info] = tracked_factors("lu", a, pivot);
  const int64_t side = pivots.size(-1);
  return {pivot ? permutation_matrix(packed, pivots) : empty({0}, a.options()), unit_lower(packed.narrow(-1, 0, side)),
          triu(packed.narrow(-2, 0, side))};
}

Tensor lu_solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, LuSolveOptions options) {
  constexpr const char* kOp = "lu_solve";
  check_square(kOp, lu);
  check_system(kOp, lu, b, options.left);
  check_same_device(kOp, lu, pivots);
  if (pivots.dtype() != kInt32) fail(kOp, "the pivots must be int32, not ", pivots.dtype());
  if (pivots.sizes() != lu.sizes().slice(0, lu.dim() - 1))
    fail(kOp, "pivots of shape ", pivots.sizes(), " do not fit factors of shape ", lu.sizes());
  const Tensor swaps = checked_pivots(pivots);
  if (options.left) return solve_left(lu, swaps, b, options.adjoint);
  return adjoint(solve_left(lu, swaps, adjoint(b), !options.adjoint));
}

}  // namespace weft::linalg
