#include "weft/linalg/residuals.h"

namespace weft::testing {
namespace {

using namespace linalg;

WEFT_DEVICE_SUITE(Cholesky);

Tensor positive_definite(int64_t count, int64_t n, DType dtype) {
  const Tensor root = exact(sample({count, n, 2 * n}, {dtype}));
  return matmul(root, adjoint(root)).to(dtype);
}

void expect_factors_and_solves(const Tensor& a, Device device) {
  const int64_t n = a.size(-1);
  for (const bool upper : {false, true}) {
    const Tensor is_read = upper ? triu(ones({n, n}, {kBool})) : tril(ones({n, n}, {kBool}));
    const Tensor factor = cholesky(where(is_read, a, kNan).to(device), upper);
    const Tensor lower = upper ? adjoint(exact(factor)) : exact(factor);
    EXPECT_TRUE(equal(lower, tril(lower)));
    EXPECT_LT(rebuilding_residual(a, matmul(lower, adjoint(lower))), kResidualLimit);
    const Tensor b = sample({n, upper ? 2 : 1}, {a.dtype(), device});
    EXPECT_LT(solving_residual(a, cholesky_solve(b, factor, upper), b), kResidualLimit);
  }
}

TEST_P(Cholesky, FactorsAndSolvesAtEverySize) {
  for (const auto& [count, n] :
       {std::pair{2, 0}, {1, 1}, {3, 1}, {1, 5}, {37, 16}, {3, 32}, {3, 33}, {1, 100}, {2, 257}, {1, 1024}}) {
    for (const DType dtype : types_for(n)) {
      SCOPED_TRACE(concat(count, " x ", n, ", ", dtype));
      expect_factors_and_solves(positive_definite(count, n, dtype), device());
    }
  }
  expect_factors_and_solves(positive_definite(70'000, 2, kFloat64), device());
}

TEST_P(Cholesky, IsStableOnHardMatrices) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const int64_t count : {1, 3}) {
      const Tensor a = exact(positive_definite(count, 40, dtype)), q = qr(a).q, grades = falling(40, epsilon_of(dtype));
      for (const Tensor& hard : {matmul(q * falling(40, 100 * epsilon_of(dtype)), q.mT()), a * huge_for(dtype),
                                 a / huge_for(dtype), a * outer(grades, grades)}) {
        expect_factors_and_solves(hard.to(dtype), device());
      }
    }
  }
}

TEST_P(Cholesky, NamesAMatrixThatIsNotPositiveDefinite) {
  for (const int64_t n : {4, 100}) {
    for (const double bad : {-1.0, 0.0, kNan}) {
      const Tensor values = repeat(eye(n, {kFloat64}), {3, 1, 1});
      values[1][n - 2][n - 2].fill_(bad);
      const Tensor a = values.to(device());
      const Tensor info = cholesky_ex(a).info.cpu(), alone = cholesky_ex(a[1]).info.cpu();
      EXPECT_THAT(info != 0, Holds({false, true, false}));
      EXPECT_NE(alone.item<int>(), 0);
      EXPECT_REFUSED(cholesky(a), "cholesky", "matrix 1 is not positive definite");
      // A blocked algorithm may spread a NaN within its block.
      if (!std::isnan(bad)) {
        EXPECT_THAT(stack({info[1], alone}), Holds({n - 1, n - 1}));
      }
    }
  }
  EXPECT_REFUSED(cholesky(ones({2, 3}, on())), "cholesky", "square");
  EXPECT_REFUSED(cholesky_solve(ones({3, 1}, on()), eye(2, on())), "cholesky_solve", "(2, 2) and (3, 1)");
}

}  // namespace
}  // namespace weft::testing
