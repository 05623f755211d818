#include <Eigen/LU>
#include <numeric>

#include "weft/linalg/residuals.h"

namespace weft::testing {
namespace {

using namespace linalg;

WEFT_DEVICE_SUITE(Lu);

constexpr std::array<int64_t, 27> kSizes = {1,  2,  3,  4,  5,  6,  7,  8,  9,   12,  15,  16,  17, 24,
                                            31, 32, 33, 48, 50, 63, 64, 65, 100, 127, 128, 129, 200};

// On Weft's kernels and on the vendor's, where the device has both.
void under_both_settings(Device device, const std::function<void()>& test) {
  for (const bool vendor : {false, true}) {
    if (vendor && device.is_cpu()) continue;
    SCOPED_TRACE(vendor ? "vendor kernels" : "default kernels");
    set_vendor_kernels(vendor);
    test();
  }
}

// The original row at each position.
std::vector<int> order_from(const std::vector<int32_t>& swaps) {
  std::vector<int> order(swaps.size());
  std::ranges::iota(order, 0);
  for (size_t row = 0; row < swaps.size(); ++row) std::swap(order[row], order.at(swaps[row] - 1));
  return order;
}

void expect_rebuilds(const Tensor& a, const Tensor& packed, const Tensor& pivots) {
  const Tensor factors = exact(packed), swaps = pivots.cpu(), lower = tril(factors, -1) + eye(a.size(-1));
  const Tensor original = a.cpu();
  Tensors permuted;
  for (int64_t i = 0; i < a.size(0); ++i)
    permuted.push_back(
        index_select(original[i], 0, from_span(order_from(swaps[i].to_vector<int32_t>()), {a.size(-1)})));
  EXPECT_LT(rebuilding_residual(stack(permuted), matmul(lower, triu(factors))), kResidualLimit);
  // Partial pivoting bounds L. Complex pivots are ranked by |re| + |im|, which may be that much off.
  EXPECT_LE(abs(lower).amax().item<double>(), is_complex(a.dtype()) ? 1.4143 : 1 + epsilon_of(a.dtype()));
}

void expect_factors_and_solves(const Tensor& a) {
  const auto [packed, pivots] = lu_factor(a);
  expect_rebuilds(a, packed, pivots);
  const Tensor b = sample({a.size(0), a.size(-1), 3}, a.options());
  EXPECT_LT(solving_residual(a, lu_solve(packed, pivots, b), b), kResidualLimit);
  EXPECT_LT(solving_residual(adjoint(a.cpu()), lu_solve(packed, pivots, b, {.adjoint = true}), b), kResidualLimit);
}

void expect_eigens_pivots(int64_t count, int64_t n, TensorOptions options) {
  // One element dominates each column, so rounding cannot change a choice.
  const Tensor dominant = sample({count, n, n}, {options.dtype}) + 10 * n * eye(n);
  const Tensor a = gather(dominant, 1, argsort(rand({count, n, 1}), 1).expand({count, n, n}));
  const auto [packed, pivots] = lu_factor(a.to(options.device));
  const std::vector<double> last = real(a[-1]).t().to_vector<double>();
  const Eigen::PartialPivLU<Eigen::MatrixXd> expected(Eigen::MatrixXd(Eigen::MatrixXd::Map(last.data(), n, n)));
  const std::vector<int> order = order_from(pivots.cpu()[-1].to_vector<int32_t>());
  for (int64_t place = 0; place < n; ++place) ASSERT_EQ(expected.permutationP().indices()[order[place]], place);
  if (is_complex(a.dtype())) return;
  const Tensor factors = from_span(std::span(expected.matrixLU().data(), n * n), {n, n}).t();
  EXPECT_THAT(packed.cpu()[-1], IsNear(factors, kResidualLimit * epsilon_of(a.dtype())));
}

class LuOfSize : public FreshTest, public ::testing::WithParamInterface<std::tuple<Device, int64_t>> {};

INSTANTIATE_TEST_SUITE_P(, LuOfSize, ::testing::Combine(::testing::Values(kCpu, kCuda), ::testing::ValuesIn(kSizes)),
                         [](const auto& info) {
                           return concat(std::get<1>(info.param), std::get<0>(info.param).is_cpu() ? "_cpu" : "_cuda");
                         });

TEST_P(LuOfSize, FactorsAndSolvesWithEigensPivots) {
  const auto [device, n] = GetParam();
  if (device.is_cuda()) {
    WEFT_NEEDS_GPU()
  }
  under_both_settings(device, [&] {
    // The complex types take turns.
    for (const DType dtype : {kFloat32, kFloat64, n % 2 == 0 ? kComplex64 : kComplex128}) {
      SCOPED_TRACE(dtype);
      expect_factors_and_solves(sample({n <= 33 ? 37 : 3, n, n}, {dtype, device}));
      expect_eigens_pivots(n <= 33 ? 37 : 3, n, {dtype, device});
    }
  });
}

TEST_F(GpuTest, LuRunsOnWeftsKernelsExceptForOneLargeMatrixOrOnRequest) {
  const auto backend = [](const Shape& sizes) {
    return backend_of("lu_factor", [&] { lu_factor_ex(randn(sizes, {.device = kCuda})); });
  };
  EXPECT_EQ(backend({128, 128}), "weft");
  EXPECT_EQ(backend({3, 200, 200}), "weft");
  EXPECT_EQ(backend({200, 200}), "cusolver");
  // With many matrices, fewer warps share each.
  for (const int64_t n : {40, 64, 128}) expect_factors_and_solves(sample({301, n, n}, {.device = kCuda}));
  for (const int64_t n : {96, 97}) expect_factors_and_solves(sample({3, n, n}, {kComplex128, kCuda}));
  // Past 1,024 rows, a thread holds two of a panel's.
  expect_factors_and_solves(sample({3, 1100, 1100}, {.device = kCuda}));
  set_vendor_kernels(true);
  EXPECT_EQ(backend({3, 4, 4}), "cusolver");
}

TEST_P(Lu, RunsCompiledInRegistersAndInBlocks) {
  for (const int64_t n : {70, 200}) {
    const auto factor = [](const Tensor& a) {
      const auto [packed, pivots, info] = lu_factor_ex(a);
      return Tensors{packed, pivots, info};
    };
    auto compiled = compile(factor, {.poison_temporaries = true});
    for (int call = 0; call < 3; ++call) {
      const Tensor a = sample({3, n, n}, on(kFloat64));
      a[call].select(1, n - 2).zero_();
      const Tensors results = compiled(a);
      expect_rebuilds(a, results[0], results[1]);
      EXPECT_EQ(results[2].sum().item<int64_t>(), n - 1);
    }
  }
}

TEST_P(Lu, DoesNotCallANanSingular) {
  EXPECT_THAT(lu_factor_ex(tensor({{0.0, 1.0}, {kNan, 1.0}}, on(kFloat64))).info, Holds(0));
}

TEST_P(Lu, TakesLargeMatrices) {
  under_both_settings(device(), [] {
    for (const auto& [count, n] : {std::pair{1, 257}, {9, 257}, {3, 513}, {1, 1024}}) {
      for (const DType dtype : types_for(n)) expect_factors_and_solves(sample({count, n, n}, on(dtype)));
    }
    expect_eigens_pivots(3, 257, on(kFloat64));
  });
}

TEST_P(Lu, IsStableOnHardMatrices) {
  under_both_settings(device(), [] {
    for (const int64_t n : {8, 50, 129}) {
      for (const DType dtype : {kFloat32, kFloat64}) {
        for (const Kind kind : kHard) {
          SCOPED_TRACE(concat("n = ", n, ", ", dtype, ", kind ", static_cast<int>(kind)));
          const Tensor a = sample({3, n, n}, on(dtype), kind);
          const auto [packed, pivots, info] = lu_factor_ex(a);
          expect_rebuilds(a, packed, pivots);
          if (std::ranges::contains(kHardButRegular, kind)) expect_factors_and_solves(a);
        }
      }
    }
  });
}

TEST_P(Lu, ReportsTheFirstZeroPivot) {
  under_both_settings(device(), [] {
    for (const int64_t n : {3, 16, 33, 100, 200}) {
      const Tensor a = sample({3, n, n}, {kFloat64});
      a[1].slice(1, n / 2).zero_();
      const auto [packed, pivots, info] = lu_factor_ex(a.to(device()));
      EXPECT_THAT(info, Holds({0, n / 2 + 1, 0}));
      expect_rebuilds(a, packed, pivots);
    }
    const Tensor mixed = tensor({{{1, 0}, {0, 1}}, {{1, 3}, {2, 6}}}, on(kFloat64));
    EXPECT_REFUSED(lu_factor(mixed), "lu_factor", "matrix 1 is singular: pivot 2 is zero");
    EXPECT_REFUSED(lu_factor(mixed.expand({3, 2, 2, 2})), "lu_factor", "matrix (0, 1) is singular");
    EXPECT_REFUSED(lu_factor(mixed[1]), "lu_factor", "the matrix is singular");
  });
}

TEST_P(Lu, KeepsANanWithinItsMatrix) {
  under_both_settings(device(), [] {
    for (const int64_t n : {5, 50, 200}) {
      const Tensor a = poisoned_batch(sample({n, n}, on())), b = sample({3, n, 3}, on());
      const Tensor x = solve_ex(a, b).result.cpu();
      EXPECT_THAT(isnan(x).any({1, 2}), Holds({false, true, false}));
      EXPECT_LT(solving_residual(a.cpu()[2], x[2], b.cpu()[2]), kResidualLimit);
    }
  });
}

WEFT_TEST_BOTH_MODES(Lu, GivesLapacksPivots) {
  under_both_settings(device(), [] {
    EXPECT_THAT(lu_factor(tensor({{0, 2, 0}, {0, 0, 3}, {1, 0, 0}}, on(kFloat64))).pivots, Holds({3, 3, 3}));
    // The first of equals, and the larger by one unit in the last place.
    EXPECT_THAT(lu_factor(tensor({{{1, 0}, {-1, 1}}, {{1, 0}, {1 + 0x1p-23, 1}}}, on())).pivots,
                Holds({{1, 2}, {2, 2}}));
    // 2 + 2i is smaller than 3 in magnitude, but larger in |re| + |im|.
    EXPECT_THAT(lu_factor(tensor({{3, 1}, {Complex(2, 2), 1}}, on(kComplex64))).pivots, Holds({2, 2}));
    EXPECT_THAT(lu_factor_ex(tensor({{0, 1}, {0, 2}}, on(kComplex64))).info, Holds(1));
  });
}

WEFT_TEST_BOTH_MODES(Lu, TakesMoreMatricesThanAGridHasRows) {
  const Tensor a = sample({70'000, 3, 3}, on(kFloat64)), b = sample({70'000, 3, 1}, on(kFloat64));
  const auto [packed, pivots] = lu_factor(a);
  under_both_settings(device(),
                      [&] { EXPECT_LT(solving_residual(a, lu_solve(packed, pivots, b), b), kResidualLimit); });
}

TEST_P(Lu, LeavesAStridedInputAlone) {
  const Tensor a = sample({3, 24, 12}, on(kFloat64)).slice(1, 0, 24, 2).mT(), before = a.cpu().clone();
  under_both_settings(device(), [&] { expect_factors_and_solves(a); });
  EXPECT_THAT(a, IsNear(before));
  EXPECT_EQ(backend_of("lu_factor", [&] { lu_factor(a); }), device().is_cpu() ? "eigen" : "cusolver");
}

TEST_P(Lu, SplitsAnyShapeIntoThreeFactors) {
  for (const auto& [m, n] :
       {std::pair{0, 4}, {4, 0}, {1, 5}, {5, 1}, {7, 7}, {128, 40}, {129, 40}, {40, 128}, {40, 129}}) {
    for (const Kind kind : {Kind::kRandom, Kind::kLowRank}) {
      const Tensor a = sample({3, m, n}, on(kFloat64), kind);
      const auto [p, l, u] = lu(a);
      EXPECT_LT(rebuilding_residual(a, matmul(exact(p), matmul(exact(l), exact(u)))), kResidualLimit)
          << m << " x " << n;
      EXPECT_EQ(orthogonality_residual(p), 0);
      EXPECT_THAT(triu(exact(l)), IsNear(eye(m, std::min(m, n)).expand(l.sizes())));
      EXPECT_THAT(u, IsNear(triu(exact(u))));
    }
  }
}

TEST_P(Lu, CanDoWithoutPivoting) {
  const auto [packed, pivots] = lu_factor(tensor({{1, 2}, {3, 4}}, on(kFloat64)), false);
  EXPECT_THAT(packed, Holds({{1, 2}, {3, -2}}));
  EXPECT_THAT(pivots, Holds({1, 2}));
  const Tensor a = (sample({3, 70, 40}, {kFloat64}) + 100 * eye(70, 40)).to(device());
  const auto [p, l, u] = lu(a, false);
  EXPECT_EQ(p.numel(), 0);
  EXPECT_LT(rebuilding_residual(a, matmul(exact(l), exact(u))), kResidualLimit);
}

TEST_P(Lu, RefusesBadPivotsAndGoesOn) {
  const Tensor identity = eye(2, on(kFloat64));
  under_both_settings(device(), [&] {
    for (const int bad : {0, 3, -7, std::numeric_limits<int>::max(), std::numeric_limits<int>::min()}) {
      EXPECT_REFUSED(lu_solve(identity, tensor({bad, 2}, on(kInt32)), identity).to_vector<double>(), "lu_solve",
                     concat("pivot ", bad, " is outside 1 to 2"));
    }
    EXPECT_THAT(lu_solve(identity, tensor({2, 2}, on(kInt32)), identity), Holds({{0, 1}, {1, 0}}));
    // No factorization gives a pivot above its row, but it is still a swap.
    EXPECT_THAT(lu_solve(identity, tensor({1, 1}, on(kInt32)), identity), Holds({{0, 1}, {1, 0}}));
  });
}

TEST_P(Lu, RefusesWhatItCannotDo) {
  const Tensor a = eye(2, on());
  EXPECT_REFUSED(lu_factor(ones({2, 3}, on())), "lu_factor", "square matrices, but the shape is (2, 3)");
  EXPECT_REFUSED(lu(ones({3}, on())), "lu", "(3)");
  EXPECT_REFUSED(lu(Tensor()), "lu", "undefined");
  EXPECT_REFUSED(lu_solve(a, ones({2}, on(kInt64)), a), "lu_solve", "int64");
  EXPECT_REFUSED(lu_solve(a, ones({3}, on(kInt32)), a), "lu_solve", "pivots of shape (3)");
  EXPECT_EQ(lu_factor(zeros({2, 0, 0}, on())).pivots.sizes(), Shape({2, 0}));
}

}  // namespace
}  // namespace weft::testing
