// Each record first makes its random matrices well conditioned. Where factors are not unique, it checks a function of
// them that is.

#include "weft/linalg/records/records.h"

#include "weft/linalg/matrices.h"
#include "weft/linalg/records/textbook.h"
#include "weft/tests/oracles.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using namespace linalg;
using linalg::adjoint, textbook::adjoint, textbook::inverse, textbook::map_entries, textbook::pseudoinverse;
using Samples = std::vector<std::vector<Input>>;

constexpr DTypes kMatrixTypes = only(kFloat32) | only(kFloat64) | kComplexes;

Input entries(const Shape& sizes) { return {sizes, -1, 1}; }

// With 4, 7, 10... added along the diagonal, which also keeps the eigenvalues apart.
Tensor dominant(const Tensor& a) {
  const Tensor steps = 4 + 3 * arange(a.size(-1), {.device = a.device()});
  return a + (eye(a.size(-2), a.size(-1), steps.options()) * steps).to(a.dtype());
}

Array dominant(const Array& a) {
  return map_entries(a, [](int64_t row, int64_t col, Complex x) { return row == col ? x + (4 + 3.0 * row) : x; });
}

// With the rows rotated too, so that LU has to swap them.
Tensor shuffled(const Tensor& a) { return roll(dominant(a), 1, -2); }

Array shuffled(const Array& a) {
  return map_lines(dominant(a), a.sizes().size() - 2, [](Values column) {
    std::ranges::rotate(column, column.end() - 1);
    return column;
  });
}

Tensor positive(const Tensor& a) { return dominant(a) + adjoint(dominant(a)); }

Array positive(const Array& a) {
  return elementwise([](const Values& x) { return x[0] + x[1]; })({dominant(a), adjoint(dominant(a))})[0];
}

Array triangle(const Array& a, bool upper, bool unit) {
  return map_entries(a, [=](int64_t row, int64_t col, Complex x) -> Complex {
    if (row == col) return unit ? 1 : x;
    return (row < col) == upper ? x : 0;
  });
}

Array corner(const Array& a, int64_t rows, int64_t cols) {
  return {a.sizes().slice(0, a.sizes().size() - 2) + Shape{rows, cols}, [&](const Shape& i) { return a[i]; }};
}

Array solution(const Array& a, const Array& b, bool left = true) {
  return left ? matrix_product(inverse(a), b) : matrix_product(b, inverse(a));
}

OpRecord record(std::string name, ListFunction<Tensor> run, ListFunction<Array> oracle, Samples samples) {
  return {std::move(name), kMatrixTypes, std::move(run), std::move(oracle), std::move(samples), true, kAnyBackend};
}

const Samples kSquare = {{entries({2, 3, 3})}};
const Samples kTallAndWide = {{entries({2, 4, 3})}, {entries({2, 3, 4})}};
// Both sides broadcast.
const Samples kSystem = {{entries({2, 1, 3, 3}), entries({2, 3, 3})}};

OpRecord lu_solve_record(const char* name, LuSolveOptions options) {
  return record(
      name,
      [=](const Tensors& x) {
        const auto [packed, pivots, info] = lu_factor_ex(shuffled(x[0]));
        return lu_solve(packed, pivots, x[1], options);
      },
      [=](const Arrays& x) {
        return solution(options.adjoint ? adjoint(shuffled(x[0])) : shuffled(x[0]), x[1], options.left);
      },
      kSystem);
}

OpRecord triangular_record(const char* name, TriangularOptions options) {
  return record(
      name, [=](const Tensors& x) { return solve_triangular(dominant(x[0]), x[1], options); },
      [=](const Arrays& x) {
        return solution(triangle(dominant(x[0]), options.upper, options.unitriangular), x[1], options.left);
      },
      kSystem);
}

OpRecord norm_record(const char* name, double ord) {
  const auto norm = [ord](const Values& values) -> Complex {
    double sum = 0, largest = 0;
    for (const Complex value : values) {
      sum += std::pow(std::abs(value), ord);
      largest = std::max(largest, std::abs(value));
    }
    return std::isinf(ord) ? largest : std::pow(sum, 1 / ord);
  };
  return {name,
          kInexact,
          [=](const Tensors& x) { return vector_norm(x[0], ord, 1); },
          [=](const Arrays& x) { return reduce(x[0], 2, false, norm); },
          {{{{3, 4}, 0.5, 2}}}};
}

Arrays lu_oracle(const Arrays& x) {
  const Array packed = textbook::lu(shuffled(x[0]));
  const int64_t rows = packed.sizes()[1], cols = packed.sizes()[2], side = std::min(rows, cols);
  return {corner(triangle(packed, false, true), rows, side), corner(triangle(packed, true, false), side, cols)};
}

Arrays slogdet_oracle(const Arrays& x) {
  const Arrays value = {textbook::determinant(shuffled(x[0]))};
  return {elementwise([](const Values& d) { return d[0] / std::abs(d[0]); })(value)[0],
          elementwise([](const Values& d) { return std::log(std::abs(d[0])); })(value)[0]};
}

// With R's diagonal made positive.
Tensors unique_qr(const Tensors& x) {
  const auto [q, r] = qr(dominant(x[0]));
  const Tensor signs = sign(real(diagonal_of(r.detach())));
  return {q * signs.unsqueeze(-2), r * signs.unsqueeze(-1)};
}

// R is the Cholesky factor of the leading columns' Gram matrix.
Arrays qr_oracle(const Arrays& x) {
  const Array a = dominant(x[0]), leading = corner(a, a.sizes()[1], std::min(a.sizes()[1], a.sizes()[2]));
  const Array q =
      matrix_product(leading, inverse(adjoint(textbook::cholesky(matrix_product(adjoint(leading), leading)))));
  return {q, matrix_product(adjoint(q), a)};
}

Tensor inverse_by_eigh(const Tensors& x) {
  const auto [w, v] = eigh(positive(x[0]));
  return matmul(v / w.unsqueeze(-2), adjoint(v));
}

Tensor pseudoinverse_by_svd(const Tensors& x) {
  const auto [u, s, vh] = svd(dominant(x[0]), false);
  return matmul(adjoint(vh) / s.unsqueeze(-2), adjoint(u));
}

Tensors plain_lu(const Tensors& x) {
  const auto [p, l, u] = lu(shuffled(x[0]));
  return {l, u};
}

Tensors plain_slogdet(const Tensors& x) {
  const auto [sign, logarithm] = slogdet(shuffled(x[0]));
  return {sign, logarithm};
}

Array pinv_oracle(const Arrays& x) { return pseudoinverse(dominant(x[0])); }

}  // namespace

// A lambda of the tensors `x`, and one of the same arrays.
#define RUN(...) [](const Tensors& x) { return __VA_ARGS__; }
#define ORACLE(...) [](const Arrays& x) { return __VA_ARGS__; }

// The forms that throw read from the device, which the generic checks forbid, so these run the _ex forms.
std::vector<OpRecord> linalg_records() {
  return {
      record("lu_factor", RUN(lu_factor_ex(shuffled(x[0])).lu), ORACLE(textbook::lu(shuffled(x[0]))), kSquare),
      record("lu", &plain_lu, &lu_oracle, kTallAndWide),
      lu_solve_record("lu_solve", {}),
      lu_solve_record("lu_solve/adjoint", {.adjoint = true}),
      lu_solve_record("lu_solve/right", {.left = false}),
      record("solve", RUN(solve_ex(shuffled(x[0]), x[1]).result), ORACLE(solution(shuffled(x[0]), x[1])), kSystem),
      record("solve/right", RUN(solve_ex(shuffled(x[0]), x[1], false).result),
             ORACLE(solution(shuffled(x[0]), x[1], false)), kSystem),
      record("inv", RUN(inv_ex(shuffled(x[0])).result), ORACLE(inverse(shuffled(x[0]))), kSquare),
      record("det", RUN(det(shuffled(x[0]))), ORACLE(textbook::determinant(shuffled(x[0]))), {{entries({2, 4, 4})}}),
      record("slogdet", &plain_slogdet, &slogdet_oracle, kSquare),
      triangular_record("solve_triangular", {.upper = true}),
      triangular_record("solve_triangular/right_unit", {.left = false, .unitriangular = true}),
      record("cholesky", RUN(cholesky_ex(positive(x[0])).result), ORACLE(textbook::cholesky(positive(x[0]))), kSquare),
      record("cholesky_solve", RUN(cholesky_solve(x[1], cholesky_ex(positive(x[0]), true).result, true)),
             ORACLE(solution(positive(x[0]), x[1])), kSystem),
      record("qr", &unique_qr, &qr_oracle, kTallAndWide),
      record("eigh", &inverse_by_eigh, ORACLE(inverse(positive(x[0]))), kSquare),
      record("eigvalsh", RUN(reciprocal(eigvalsh(positive(x[0]))).sum(-1)),
             ORACLE(textbook::trace(inverse(positive(x[0])))), kSquare),
      record("svd", &pseudoinverse_by_svd, &pinv_oracle, kTallAndWide),
      record("svdvals", RUN(pow(svdvals(dominant(x[0])), -2).sum(-1)),
             ORACLE(textbook::trace(matrix_product(pinv_oracle(x), adjoint(pinv_oracle(x))))), kSquare),
      record("pinv", RUN(pinv(dominant(x[0]))), &pinv_oracle, kTallAndWide),
      record("lstsq", RUN(lstsq_ex(dominant(x[0]), x[1]).result), ORACLE(matrix_product(pinv_oracle(x), x[1])),
             {{entries({2, 4, 3}), entries({4, 2})}, {entries({2, 3, 4}), entries({3, 2})}}),
      norm_record("vector_norm", 2),
      norm_record("vector_norm/power", -1.5),
      norm_record("vector_norm/largest", HUGE_VAL),
  };
}

}  // namespace weft::testing
