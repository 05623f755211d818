// QR, eigenvalues, the SVD, and what is built on them.

#include "weft/linalg/residuals.h"

namespace weft::testing {
namespace {

using namespace linalg;

WEFT_DEVICE_SUITE(Qr);
WEFT_DEVICE_SUITE(Eigh);
WEFT_DEVICE_SUITE(Svd);
WEFT_DEVICE_SUITE(LeastSquares);

// Calls check(matrices) on random matrices of each shape, and on hard ones of a few.
void for_each_sample(Device device, const std::vector<Shape>& random, const std::vector<Shape>& hard,
                     const std::function<void(const Tensor&)>& check) {
  const auto run = [&](const Shape& sizes, DType dtype, Kind kind) {
    SCOPED_TRACE(concat(sizes, ", ", dtype, ", kind ", static_cast<int>(kind)));
    check(sample(sizes, {dtype, device}, kind));
  };
  for (const Shape& sizes : random) {
    for (const DType dtype : sizes.product() < 1 << 20 ? types_for(sizes.back()) : std::vector{kFloat32})
      run(sizes, dtype, Kind::kRandom);
  }
  for (const Shape& sizes : hard) {
    for (const Kind kind : kHard) {
      for (const DType dtype : {kFloat32, sizes.back() < 100 ? kComplex128 : kFloat64}) run(sizes, dtype, kind);
    }
  }
}

void expect_qr(const Tensor& a) {
  const int64_t rows = a.size(-2), side = std::min(rows, a.size(-1));
  for (const QrMode mode : {QrMode::kReduced, QrMode::kComplete}) {
    if (mode == QrMode::kComplete && rows == side) continue;
    const auto [q, r] = qr(a, mode);
    EXPECT_EQ(q.size(-1), mode == QrMode::kComplete ? rows : side);
    EXPECT_TRUE(equal(exact(r), triu(exact(r))));
    EXPECT_LT(rebuilding_residual(a, matmul(exact(q), exact(r))), kResidualLimit);
    EXPECT_LT(orthogonality_residual(q), kResidualLimit);
  }
}

TEST_P(Qr, RebuildsItsInput) {
  for_each_sample(device(),
                  {{2, 0, 3},
                   {2, 3, 0},
                   {0, 3, 3},
                   {1, 1},
                   {5, 1, 4},
                   {5, 4, 1},
                   {37, 8, 8},
                   {3, 64, 64},
                   {4, 64, 70},
                   {4, 70, 65},
                   {16, 256, 9},
                   {16, 257, 9},
                   {513, 513},
                   {1024, 1024},
                   {70'000, 2, 2}},
                  {{3, 12, 9}, {1, 130, 100}}, expect_qr);
}

TEST_P(Qr, CanSkipQ) {
  const Tensor a = sample({5, 3}, on(kFloat64)).requires_grad_();
  const auto [q, r] = qr(a.detach(), QrMode::kR);
  EXPECT_EQ(q.numel(), 0);
  EXPECT_THAT(r, IsNear(qr(a).r));
  EXPECT_THAT(gradcheck([](const Tensors& x) { return Tensors{qr(x[0], QrMode::kR).r}; }, {a}), Passes());
  EXPECT_REFUSED(qr(a, QrMode::kComplete).q.sum().backward(), "qr", "no gradient");
}

TEST_P(Qr, KeepsANanWithinItsMatrix) {
  for (const int64_t n : {5, 70})
    EXPECT_THAT(isnan(qr(poisoned_batch(sample({n, n}, on()))).r.cpu()).any({1, 2}), Holds({false, true, false}));
}

TEST_P(Qr, InitializesOrthogonalWeights) {
  for (const Shape& sizes : {Shape{12, 5}, Shape{4, 3, 2, 2}}) {
    const Tensor weight = nn::init::orthogonal_(empty(sizes, leaf()), 2).detach().cpu().flatten(1) / 2;
    EXPECT_LT(orthogonality_residual(sizes.size() == 2 ? weight : weight.t()), kResidualLimit);
  }
  // Householder's Q alone always starts with a negative element.
  int positive = 0;
  for (int draw = 0; draw < 40; ++draw)
    positive += nn::init::orthogonal_(empty({2, 2}, on())).to_vector<float>()[0] > 0;
  EXPECT_NEAR(positive, 20, 10);
  EXPECT_REFUSED(nn::init::orthogonal_(empty({3}, on())), "orthogonal_", "2 dimensions");
}

// Values that were computed without vectors must be as good as those that were computed with them.
void expect_sorted_and_equal(const Tensor& values, const Tensor& alone, bool descending) {
  EXPECT_TRUE(equal(exact(values), sort(exact(values), -1, descending).values));
  if (values.numel() == 0) return;
  EXPECT_LT(scaled_residual((exact(alone) - exact(values)).unsqueeze(-2), abs(exact(values)).amax(-1), values.size(-1),
                            values.dtype()),
            kResidualLimit);
}

void expect_eigh(const Tensor& square) {
  const Tensor values = square.cpu(), a = values + adjoint(values);
  const auto [w, v] = eigh(tril(a).to(square.device()));
  EXPECT_LT(rebuilding_residual(a, matmul(exact(v) * exact(w).unsqueeze(-2), adjoint(exact(v)))), kResidualLimit);
  EXPECT_LT(orthogonality_residual(v), kResidualLimit);
  expect_sorted_and_equal(w, eigvalsh(triu(a).to(square.device()), Triangle::kUpper), false);
}

TEST_P(Eigh, RebuildsItsInput) {
  for_each_sample(device(),
                  {{2, 0, 0},
                   {0, 3, 3},
                   {1, 1},
                   {3, 1, 1},
                   {5, 5},
                   {37, 8, 8},
                   {3, 32, 32},
                   {3, 33, 33},
                   {2, 129, 129},
                   {1024, 1024}},
                  {{3, 9, 9}, {100, 100}}, expect_eigh);
  expect_eigh(sample({70'000, 2, 2}, on()));
}

void expect_svd(const Tensor& a) {
  const int64_t side = std::min(a.size(-2), a.size(-1));
  for (const bool full : {false, true}) {
    if (full && a.size(-2) == a.size(-1)) continue;
    const auto [u, s, vh] = svd(a, full);
    EXPECT_EQ(Shape({u.size(-1), vh.size(-2)}), full ? matrix_shape(a) : Shape({side, side}));
    const Tensor rebuilt = matmul(exact(u).narrow(-1, 0, side) * exact(s).unsqueeze(-2), exact(vh).narrow(-2, 0, side));
    EXPECT_LT(rebuilding_residual(a, rebuilt), kResidualLimit);
    EXPECT_LT(orthogonality_residual(u), kResidualLimit);
    EXPECT_LT(orthogonality_residual(vh.mT()), kResidualLimit);
    if (!full) expect_sorted_and_equal(s, svdvals(a), true);
  }
}

TEST_P(Svd, RebuildsItsInput) {
  for_each_sample(device(),
                  {{2, 0, 3},
                   {2, 3, 0},
                   {0, 3, 3},
                   {1, 1},
                   {5, 1, 4},
                   {37, 8, 8},
                   {3, 32, 15},
                   {2, 33, 16},
                   {2, 17, 40},
                   {255, 255},
                   {260, 256},
                   {1024, 1024}},
                  {{3, 12, 9}, {2, 40, 50}, {260, 256}}, expect_svd);
  expect_svd(sample({70'000, 2, 2}, on()));
}

TEST_P(Svd, GivesNanForAMatrixThatIsNotFinite) {
  for (const int64_t n : {5, 40}) {
    for (const double poison : {kNan, kInf}) {
      const Tensor a = poisoned_batch(sample({n, n}, on()), poison);
      const auto [u, s, vh] = svd(a);
      const auto [w, v] = eigh(a);
      for (const Tensor& result : {u, s, vh, w, v, svdvals(a), eigvalsh(a), pinv(a)})
        EXPECT_THAT(isnan(result.cpu()).flatten(1).to(kFloat64).mean(1), Holds({0, 1, 0}));
    }
  }
}

TEST_P(LeastSquares, LeavesAResidualOrthogonalToTheColumns) {
  const auto check = [](const Tensor& a) {
    const int64_t rows = a.size(-2);
    const Tensor b = sample(batch_of(a) + Shape{rows, 2}, a.options()), wide = exact(a);
    const Tensor x = exact(lstsq(a, b)), scale = norm1(wide) * (norm1(wide) * norm1(x) + norm1(exact(b)));
    const int64_t size = std::max(rows, a.size(-1));
    EXPECT_LT(scaled_residual(matmul(adjoint(wide), matmul(wide, x) - exact(b)), scale, size, a.dtype()),
              kResidualLimit);
    // The shortest solution, which only the pseudoinverse's is.
    EXPECT_LT(scaled_residual(x - exact(lstsq(a, b, 0)), norm1(x), size, a.dtype()), kResidualLimit);
  };
  for_each_sample(device(), {{2, 0, 3}, {2, 3, 0}, {5, 9, 1}, {5, 12, 4}, {5, 4, 12}, {300, 70}}, {}, check);
}

TEST_P(LeastSquares, NamesAMatrixThatLacksRankUnlessGivenACutoff) {
  const Tensor a = tensor({{{1, 0}, {0, 1}, {0, 0}}, {{1, 2}, {2, 4}, {3, 6}}}, on(kFloat64));
  const Tensor b = tensor({1, 2, 3}, on(kFloat64));
  EXPECT_REFUSED(lstsq(a, b), "lstsq", "matrix 1 lacks full rank: column 2");
  EXPECT_THAT(lstsq_ex(a, b).info, Holds({0, 2}));
  EXPECT_THAT(lstsq(a, b, 1e-12), Holds({{1, 2}, {0.2, 0.4}}, 1e-14));
  EXPECT_REFUSED(lstsq(a, ones({2, 2}, on(kFloat64))), "lstsq", "(2, 3, 2) and (2, 2)");
}

TEST_P(LeastSquares, TellsCancellingColumnsFromCloseOnes) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor start = tensor({2001, 2003, 2004, 2010, 2015, 2007}, on(dtype)),
                 length = tensor({1, 3, 2, 5, 1, 4}, on(dtype));
    EXPECT_REFUSED(lstsq(stack({start, start + length, length}, 1), start), "lstsq", "column 3");
    const Tensor years = linspace(2020, 2025, 1000000, on(dtype)), constant = ones_like(years);
    EXPECT_THAT(lstsq(stack({constant, years}, 1), 2 * years - 4000), IsNear(tensor({-4000.0, 2.0}), 1e-2));
    const Tensor early = (years < 2022).to(dtype);
    EXPECT_REFUSED(lstsq(stack({constant, early, 1 - early}, 1), years), "lstsq", "column 3");
  }
}

TEST_P(LeastSquares, PseudoinverseDropsSmallSingularValues) {
  const Tensor a = diag_embed(tensor({4, 1, 0.25}, on(kFloat64)));
  EXPECT_THAT(diagonal(pinv(a)), Holds({0.25, 1, 4}, 1e-15));
  EXPECT_THAT(diagonal(pinv(a, {.atol = 0.5})), Holds({0.25, 1, 0}, 1e-15));
  EXPECT_THAT(diagonal(pinv(a, {.rtol = 0.5})), Holds({0.25, 0, 0}, 1e-15));
  EXPECT_THAT(pinv(zeros({2, 3}, on(kFloat64))), IsNear(zeros({3, 2})));
  EXPECT_REFUSED(pinv(a, {.atol = -1}), "pinv", "negative");
}

TEST_P(LeastSquares, PseudoinverseHasAGradientAtLowRankAndEqualValues) {
  const Tensors factors = {eye(4, 2, leaf(kFloat64)), eye(2, 3, leaf(kFloat64))};
  EXPECT_THAT(
      gradgradcheck([](const Tensors& x) { return Tensors{pinv(matmul(x[0], x[1]), {.rtol = 1e-10})}; }, factors),
      Passes());
}

}  // namespace
}  // namespace weft::testing
