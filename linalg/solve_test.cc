#include "weft/linalg/residuals.h"

namespace weft::testing {
namespace {

using namespace linalg;

WEFT_DEVICE_SUITE(Solve);
WEFT_DEVICE_SUITE(Det);
WEFT_DEVICE_SUITE(VectorNorm);

Tensor identity_and_singular(TensorOptions options) { return tensor({{{1, 0}, {0, 1}}, {{1, 3}, {2, 6}}}, options); }

TEST_P(Solve, SolvesAndInverts) {
  for (const auto& [count, n] : {std::pair{2, 0}, {5, 1}, {37, 8}, {5, 33}, {3, 128}, {3, 129}, {1, 1024}}) {
    for (const DType dtype : {kFloat32, n < 1024 ? kComplex128 : kFloat64}) {
      SCOPED_TRACE(concat("n = ", n, ", ", dtype));
      const Tensor a = sample({count, n, n}, on(dtype)), b = sample({count, n, 1}, on(dtype));
      EXPECT_LT(solving_residual(a, solve(a, b), b), kResidualLimit);
      EXPECT_LT(solving_residual(a, inv(a), eye(n)), kResidualLimit);
    }
  }
}

TEST_P(Solve, BroadcastsAndTakesVectors) {
  const Tensor a = sample({2, 1, 4, 4}, on(kFloat64)), b = sample({3, 4, 2}, on(kFloat64));
  EXPECT_EQ(solve(a, b).sizes(), Shape({2, 3, 4, 2}));
  EXPECT_LT(solving_residual(a, solve(a, b), b), kResidualLimit);
  EXPECT_EQ(solve_ex(a, b).info.sizes(), Shape({2, 1}));
  for (const Tensor& vectors : {randn({4}, on(kFloat64)), randn({2, 1, 4}, on(kFloat64))}) {
    EXPECT_LT(solving_residual(a, solve(a, vectors).unsqueeze(-1), vectors.unsqueeze(-1)), kResidualLimit);
    EXPECT_LT(solving_residual(a.mT(), solve(a, vectors, false).unsqueeze(-1), vectors.unsqueeze(-1)), kResidualLimit);
  }
}

WEFT_TEST_BOTH_MODES(Solve, NamesASingularMatrix) {
  const Tensor a = identity_and_singular(on(kFloat64)), b = ones({2}, on(kFloat64));
  EXPECT_REFUSED(solve(a, b), "solve", "matrix 1 is singular");
  EXPECT_REFUSED(inv(a), "inv", "matrix 1 is singular");
  EXPECT_REFUSED(compile([&] { return solve(a, b); })(), "solve", "matrix 1 is singular");
  EXPECT_THAT(solve_ex(a, b).info, Holds({0, 2}));
  auto info = compile([&] { return inv_ex(a).info; });
  for (int call = 0; call < 3; ++call) EXPECT_THAT(info(), Holds({0, 2}));
}

TEST_P(Solve, SubstitutesInEveryOrientation) {
  // A GPU loops over up to 8 matrices of 64 rows or more.
  for (const auto& [count, n, sides] :
       {std::tuple{1, 5, 1}, {3, 32, 1}, {3, 33, 9}, {8, 64, 2}, {9, 64, 1}, {1, 300, 300}, {2, 512, 3}}) {
    for (int flags = 0; flags < 16; ++flags) {
      const bool upper = (flags & 1) != 0, left = (flags & 2) != 0, unit = (flags & 4) != 0, by_columns = flags >= 8;
      const DType dtype = kMatrixTypes[(flags + flags / 4 + n) % 4];
      const Tensor full = sample({count, n, n}, {dtype}) / n + eye(n);
      const Tensor strict = upper ? triu(full, 1) : tril(full, -1);
      const Tensor used = unit ? strict + eye(n) : upper ? triu(full) : tril(full);
      // What must not be read is NaN.
      const Tensor given = where((unit ? strict : used) == 0, kNan, full), b = sample({count, n, sides}, on(dtype));
      const Tensor a = by_columns ? given.mT().contiguous().to(device()).mT() : given.to(device());
      const Tensor x = solve_triangular(a, left ? b : b.mT(), {upper, left, unit});
      EXPECT_LT(solving_residual(left ? used : used.mT(), left ? x : x.mT(), b), kResidualLimit) << n << ", " << flags;
    }
  }
}

TEST_P(Solve, IgnoresAutocastAndTf32) {
  const Tensor a = (sample({64, 64}, {kFloat32}) + 20 * eye(64)).to(device()).requires_grad_();
  const auto results = [&] {
    const Tensors outputs = {inv(a), qr(a).q, pinv(a), lstsq(a, a.t()), cholesky(a)};
    Tensors all = outputs;
    for (const Tensor& output : outputs) all.push_back(grad({output}, {a}, {a.detach()})[0]);
    return all;
  };
  const Tensors expected = results();
  set_tf32(true);
  const Autocast mixed(kBFloat16);
  const Tensors actual = results();
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_THAT(actual[i], IsNear(expected[i], 2e-5)) << i;
}

TEST_P(Solve, RefusesSystemsThatDoNotFit) {
  const Tensor a = ones({2, 3, 3}, on());
  EXPECT_REFUSED(solve(a, ones({4, 2}, on())), "solve", "(2, 3, 3) and (4, 2)");
  EXPECT_REFUSED(solve(a, ones({5, 3, 1}, on())), "solve", "(2, 3, 3) and (5, 3, 1)");
  EXPECT_REFUSED(solve(a, ones({3}, on(kFloat64))), "solve", "float64");
  EXPECT_REFUSED(solve(a, ones({}, on())), "solve", "expected matrices");
  EXPECT_REFUSED(solve(a, Tensor()), "solve", "undefined");
  EXPECT_REFUSED(solve_triangular(a, ones({3, 2}, on()), {.left = false}), "solve_triangular", "X A = B");
  EXPECT_REFUSED(inv(ones({2, 3}, on())), "inv", "square");
}

WEFT_TEST_BOTH_MODES(Det, KnowsSmallCases) {
  EXPECT_THAT(det(identity_and_singular(on(kFloat64))), Holds({1, 0}));
  EXPECT_THAT(det(tensor({{0, 2, 0}, {0, 0, 3}, {1, 0, 0}}, on(kFloat64))), Holds(6));
  EXPECT_THAT(det(zeros({2, 0, 0}, on(kFloat64))), Holds({1, 1}));
  const auto [sign, logarithm] = slogdet(identity_and_singular(on(kFloat64)));
  EXPECT_THAT(sign, Holds({1, 0}));
  EXPECT_THAT(logarithm, Holds({0, -kInf}));
  const auto [negative, large] = slogdet(-1e10 * eye(33, on()));
  EXPECT_THAT(negative, Holds(-1));
  EXPECT_THAT(large, Holds(33 * std::log(1e10), 1e-6));
}

Tensor gradient_of_det(const Tensor& values, Device device) {
  const Tensor a = values.to(device).requires_grad_();
  return grad({det(a).sum()}, {a})[0];
}

WEFT_TEST_BOTH_MODES(Det, HasTheCofactorsAsItsGradientAtSingularMatrices) {
  EXPECT_THAT(gradient_of_det(tensor({{1, 3}, {2, 6}}, {kFloat64}), device()), Holds({{6, -2}, {-3, 1}}));
  EXPECT_THAT(gradient_of_det(zeros({1, 1}, {kFloat64}), device()), Holds({{1}}));
  EXPECT_THAT(gradient_of_det(ones({3, 3}, {kFloat64}), device()), IsNear(zeros({3, 3})));
  // Every pivot of a shift is zero, yet one cofactor is not.
  const Tensor expected = zeros({24, 24});
  expected[23][0].fill_(-1);
  EXPECT_THAT(gradient_of_det(diag_embed(ones({23}, {kFloat64}), 1), device()), IsNear(expected));
}

TEST_P(Det, HasTheInverseInItsGradientAtRegularOnes) {
  const Tensor a = sample({3, 50, 50}, {kFloat64}) / 5;
  EXPECT_THAT(gradient_of_det(a, device()) / det(a).view({3, 1, 1}).to(device()), IsNear(inv(a).mT(), 1e-11));
}

TEST_P(Det, HasSecondDerivativesAtEveryRank) {
  for (const DType dtype : {kFloat64, kComplex128}) {
    for (const int64_t rank : {0, 1, 2}) {
      const Tensor a = matmul(sample({3, rank}, {dtype}), sample({rank, 3}, {dtype})).to(device()).requires_grad_();
      // The linear term gives the check a slope to measure against.
      EXPECT_THAT(
          gradgradcheck([](const Tensors& x) { return Tensors{det(x[0]) + square(x[0]).sum() + x[0].sum()}; }, {a}),
          Passes())
          << rank;
    }
  }
}

WEFT_TEST_BOTH_MODES(VectorNorm, AddsTwentyMillionOnes) {
  EXPECT_THAT(vector_norm(ones({20'000'000, 2}, on()), 2, 0), Holds({4472.136, 4472.136}, 1e-7));
  EXPECT_THAT(vector_norm(ones({20'000'000}, on()), 1), Holds(2e7));
}

TEST_P(VectorNorm, HandlesTheEdges) {
  EXPECT_THAT(vector_norm(tensor({3e30, 4e30}, on())), Holds(5e30, 1e-7));
  EXPECT_THAT(vector_norm(tensor({1, kNan}, on()), kInf), Holds(kNan));
  EXPECT_THAT(vector_norm(zeros({2, 0}, on()), 2, 1), Holds({0, 0}));
  EXPECT_EQ(vector_norm(ones({2}, on()), 2, {}, false, kFloat64).item<double>(), std::sqrt(2.0));
  const Tensor origin = zeros({2}, leaf());
  for (const double ord : {0.5, 1.0, 2.0, 3.0, kInf})
    EXPECT_THAT(grad({vector_norm(origin, ord)}, {origin})[0], Holds({0, 0}));
  EXPECT_REFUSED(vector_norm(zeros({2, 0}, on()), kInf, 1), "vector_norm", "empty");
  EXPECT_REFUSED(vector_norm(origin, 2, {}, false, kFloat16), "vector_norm", "float32 to float16");
}

}  // namespace
}  // namespace weft::testing
