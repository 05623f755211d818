#include "weft/linalg/solve.h"

#include "weft/linalg/factored.h"

namespace weft::linalg {
namespace {

ResultAndInfo solve_unchecked(const char* op, const Tensor& a, const Tensor& b, bool left) {
  check_square(op, a);
  const bool has_vectors = holds_vectors(op, a, b);
  const int vector_dim = left ? -1 : -2;
  const Tensor sides = has_vectors ? b.unsqueeze(vector_dim) : b;
  check_system(op, a, sides, left);
  // X A = B is A^T X^T = B^T.
  const auto oriented = [left](const Tensor& x) { return left ? x : x.mT(); };
  const Tensor matrices = oriented(a);
  const auto [packed, pivots, info] = factors_of(op, matrices);
  const Tensor x = oriented(solve_factored(op, matrices, {packed, pivots}, oriented(sides), /*adjoint=*/false));
  return {has_vectors ? x.squeeze(vector_dim) : x, info};
}

ResultAndInfo invert_unchecked(const char* op, const Tensor& a) {
  check_square(op, a);
  const auto [packed, pivots, info] = factors_of(op, a);
  const Tensor inverse = solution_from(op, {packed, pivots}, identity_like(a), /*adjoint=*/false);
  if (autograd::tracks({a})) {
    autograd::record(op, {inverse}, {a}, [inverse = Saved::output(inverse)](const Tensor& grad) {
      const Tensor inverse_h = adjoint(*inverse);
      return -product(inverse_h, grad, inverse_h);
    });
  }
  return {inverse, info};
}

Tensor checked(const char* op, const ResultAndInfo& outcome) {
  check_not_singular(op, outcome.info);
  return outcome.result;
}

}  // namespace

Tensor solve(const Tensor& a, const Tensor& b, bool left) {
  return checked("solve", solve_unchecked("solve", a, b, left));
}

ResultAndInfo solve_ex(const Tensor& a, const Tensor& b, bool left) { return solve_unchecked("solve_ex", a, b, left); }

Tensor inv(const Tensor& a) { return checked("inv", invert_unchecked("inv", a)); }

ResultAndInfo inv_ex(const Tensor& a) { return invert_unchecked("inv_ex", a); }

}  // namespace weft::linalg
