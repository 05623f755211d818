#pragma once

// Test matrices, and LAPACK's measures of a factorization. Both are computed on the CPU in double precision.

#include <cmath>

#include "weft/linalg/matrices.h"
#include "weft/tests/testing.h"

namespace weft::testing {

using linalg::adjoint;

inline constexpr std::array kMatrixTypes = {kFloat32, kFloat64, kComplex64, kComplex128};
// What LAPACK's own tests allow.
inline constexpr double kResidualLimit = 30;

inline Tensor exact(const Tensor& x) { return x.detach().cpu().to(promote_types(x.dtype(), kFloat64)); }

// The largest column sum of each matrix.
inline Tensor norm1(const Tensor& a) { return a.numel() == 0 ? zeros({}, {kFloat64}) : abs(a).sum(-2).amax(-1); }

// The batch's worst |error| / (scale * size * epsilon). A NaN stays, and fails any comparison.
inline double scaled_residual(const Tensor& error, const Tensor& scale, int64_t size, DType dtype) {
  const Tensor norms = norm1(error);
  return where(norms == 0, 0, norms / scale / (static_cast<double>(size) * linalg::epsilon_of(dtype)))
      .amax()
      .item<double>();
}

inline double rebuilding_residual(const Tensor& a, const Tensor& rebuilt) {
  EXPECT_EQ(rebuilt.sizes(), a.sizes());
  return scaled_residual(rebuilt - exact(a), norm1(exact(a)), std::max(a.size(-2), a.size(-1)), a.dtype());
}

inline double solving_residual(const Tensor& a, const Tensor& x, const Tensor& b) {
  return scaled_residual(matmul(exact(a), exact(x)) - exact(b), norm1(exact(a)) * norm1(exact(x)), a.size(-1),
                         x.dtype());
}

// Of the columns.
inline double orthogonality_residual(const Tensor& q) {
  const Tensor error = matmul(adjoint(exact(q)), exact(q)) - eye(q.size(-1));
  return scaled_residual(error, ones({}), q.size(-2), q.dtype());
}

enum class Kind : uint8_t { kRandom, kIllConditioned, kHuge, kTiny, kGradedRows, kLowRank, kZero };

inline constexpr std::array kHardButRegular = {Kind::kIllConditioned, Kind::kHuge, Kind::kTiny, Kind::kGradedRows};
inline constexpr std::array kHard = {Kind::kIllConditioned, Kind::kHuge,    Kind::kTiny,
                                     Kind::kGradedRows,     Kind::kLowRank, Kind::kZero};

// From 1 down to `least`, by equal factors.
inline Tensor falling(int64_t count, double least) { return exp(linspace(0, std::log(least), count, {kFloat64})); }

// A factor whose square is beyond the dtype's range.
inline double huge_for(DType dtype) { return real_type(dtype) == kFloat32 ? 1e24 : 1e200; }

inline Tensor sample(const Shape& sizes, TensorOptions options, Kind kind = Kind::kRandom) {
  const DType dtype = options.dtype.value_or(kFloat32);
  Tensor a = randn(sizes, {promote_types(dtype, kFloat64)});
  const int64_t side = std::min(a.size(-2), a.size(-1));
  const double epsilon = linalg::epsilon_of(dtype);
  if (kind == Kind::kIllConditioned) {
    const auto [u, s, vh] = linalg::svd(a, false);
    a = matmul(u * falling(side, 100 * epsilon), vh);
  }
  if (kind == Kind::kHuge) a = a * huge_for(dtype);
  if (kind == Kind::kTiny) a = a / huge_for(dtype);
  if (kind == Kind::kGradedRows) a = a * falling(a.size(-2), epsilon).unsqueeze(1);
  if (kind == Kind::kLowRank) a = matmul(a.narrow(-1, 0, side / 2), a.narrow(-2, 0, side / 2));
  if (kind == Kind::kZero) a = zeros_like(a);
  return a.to(dtype).to(options.device);
}

// Three copies of one matrix, with `poison` in the first column of the second.
inline Tensor poisoned_batch(const Tensor& a, double poison = kNan) {
  const Tensor batch = repeat(a.cpu(), {3, 1, 1});
  batch[1][a.size(0) / 2][0].fill_(poison);
  return batch.to(a.device());
}

// Every dtype for small matrices, and to save time two for large ones.
inline std::vector<DType> types_for(int64_t size) {
  return size <= 300 ? std::vector(kMatrixTypes.begin(), kMatrixTypes.end()) : std::vector{kFloat32, kFloat64};
}

}  // namespace weft::testing
