#include <Eigen/LU>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Lu);

Eigen::MatrixXcd to_eigen(const Tensor& matrix) {
  const Array values(matrix);
  return Eigen::MatrixXcd::NullaryExpr(matrix.size(0), matrix.size(1),
                                       [&](int64_t i, int64_t j) { return values[{i, j}]; });
}

double rebuilding_error(const Tensor& a, const Tensor& lu, const Tensor& pivots) {
  const Eigen::MatrixXcd packed = to_eigen(lu), lower = packed.triangularView<Eigen::UnitLower>(),
                         upper = packed.triangularView<Eigen::Upper>();
  Eigen::MatrixXcd product = lower.lazyProduct(upper);
  const std::vector<int64_t> swaps = pivots.to_vector<int64_t>();
  for (int64_t row = a.size(0) - 1; row >= 0; --row) product.row(row).swap(product.row(swaps[row] - 1));
  return (product - to_eigen(a)).cwiseAbs().maxCoeff();
}

TEST_P(Lu, RebuildsItsInput) {
  for (const auto& [n, dtype, tolerance] : {std::tuple{3, kFloat32, 1e-4},
                                            {5, kFloat64, 1e-9},
                                            {64, kFloat32, 1e-3},
                                            {1, kFloat64, 1e-9},
                                            {17, kComplex64, 1e-4},
                                            {33, kComplex128, 1e-9}}) {
    const Tensor a = randn({n, n}, on(dtype)), before = a.clone();
    const auto [lu, pivots] = linalg::lu_factor(a);
    EXPECT_LT(rebuilding_error(a, lu, pivots), tolerance) << n << dtype;
    EXPECT_TRUE(lu.device() == device() && pivots.device() == device() && pivots.dtype() == kInt32);
    EXPECT_THAT(a, IsNear(before));
  }
}

TEST_P(Lu, AgreesWithEigenOnTheExpectedBackEnd) {
  const Tensor a = randn({24, 12}, on(kFloat64)).slice(0, 0, 24, 2).t();
  EXPECT_EQ(backend_of("lu_factor", [&] { linalg::lu_factor(a); }), device().is_cpu() ? "eigen" : "cusolver");
  const Eigen::MatrixXd expected = Eigen::MatrixXd(to_eigen(a).real()).partialPivLu().matrixLU();
  EXPECT_LT((to_eigen(linalg::lu_factor(a).lu).real() - expected).cwiseAbs().maxCoeff(), 1e-12);
}

TEST_P(Lu, GivesLapacksPivots) {
  EXPECT_THAT(linalg::lu_factor(tensor({{0, 2, 0}, {0, 0, 3}, {1, 0, 0}}, on(kFloat64))).pivots, Holds({3, 3, 3}));
  // 2 + 2i is smaller than 3 in magnitude, but larger in |re| + |im|.
  EXPECT_THAT(linalg::lu_factor(tensor({{3, 1}, {Complex(2, 2), 1}}, on(kComplex128))).pivots, Holds({2, 2}));
  EXPECT_THAT(linalg::lu_factor_ex(tensor({{0, 1}, {0, 2}}, on(kComplex64))).info, Holds(1));
}

TEST_P(Lu, TakesBatchesAndNamesASingularMatrix) {
  const Tensor a = randn({2, 3, 4, 4}, on(kFloat64));
  const auto [lu, pivots] = linalg::lu_factor(a);
  EXPECT_LT(rebuilding_error(a[1][2], lu[1][2], pivots[1][2]), 1e-12);
  const Tensor mixed = tensor({{{1, 0}, {0, 1}}, {{1, 3}, {2, 6}}}, on(kFloat64));
  EXPECT_THAT(linalg::lu_factor_ex(mixed).info, Holds({0, 2}));
  EXPECT_REFUSED(linalg::lu_factor(mixed), "lu_factor", "matrix 1 is singular");
  EXPECT_EQ(linalg::lu_factor(zeros({2, 0, 0}, on())).pivots.sizes(), Shape({2, 0}));
}

TEST_P(Lu, RefusesWhatItCannotDo) {
  EXPECT_REFUSED(linalg::lu_factor(ones({2, 3}, on())), "lu_factor", "square");
  EXPECT_REFUSED(linalg::lu_factor(eye(2, on(kBFloat16))), "lu_factor", "bfloat16");
  EXPECT_REFUSED(linalg::lu_factor(eye(2, leaf())).lu.sum().backward(), "lu_factor", "no gradient");
}

}  // namespace
}  // namespace weft::testing
