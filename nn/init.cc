#include "weft/nn/init.h"

#include <cmath>

#include "weft/core/tensor_factory.h"
#include "weft/linalg/qr.h"
#include "weft/ops/pointwise_op.h"
#include "weft/ops/random.h"
#include "weft/ops/views.h"

namespace weft::nn::init {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2, std::numbers::sqrt3;

// Winitzki's approximation, which two of Newton's steps take past float32's precision.
constinit const PointwiseOp kInverseErf("trunc_normal_", kFloatOnlyTyping, [](Expr y) {
  constexpr double kFit = 0.147;
  const Expr log_gap = log1p(-square(y)), half = 2 / (std::numbers::pi * kFit) + 0.5 * log_gap;
  Expr x = sign(y) * sqrt(sqrt(square(half) - log_gap / kFit) - half);
  for (int step = 0; step < 2; ++step) x = x - (erf(x) - y) * exp(square(x)) / (2 * inv_sqrtpi);
  return x;
});

double fan_of(const char* op, const Tensor& weight, Fan fan) {
  check_floating(op, weight);
  if (weight.dim() < 2) fail(op, "a weight needs at least 2 dimensions, but the shape is ", weight.sizes());
  return static_cast<double>(std::max<int64_t>(weight.sizes().with(fan == Fan::kIn ? 0 : 1, 1).product(), 1));
}

double xavier_deviation(const char* op, const Tensor& weight, double gain) {
  return gain * std::sqrt(2 / (fan_of(op, weight, Fan::kIn) + fan_of(op, weight, Fan::kOut)));
}

const Tensor& uniform_with(const Tensor& tensor, double deviation) {
  return uniform_(tensor, -sqrt3 * deviation, sqrt3 * deviation);
}

}  // namespace

const Tensor& constant_(const Tensor& tensor, const Scalar& value) {
  const NoGrad no_grad;
  return tensor.fill_(value);
}

const Tensor& uniform_(const Tensor& tensor, double low, double high) {
  const NoGrad no_grad;
  return tensor.uniform_(low, high);
}

const Tensor& normal_(const Tensor& tensor, double mean, double deviation) {
  const NoGrad no_grad;
  return tensor.normal_(mean, deviation);
}

const Tensor& trunc_normal_(const Tensor& tensor, double mean, double deviation, double low, double high) {
  constexpr double kReach = 5, kBelowOne = 1 - 1e-15;
  check_floating(kInverseErf.name(), tensor);
  if (!(deviation > 0 && low < high && low < mean + kReach * deviation && high > mean - kReach * deviation)) {
    fail(kInverseErf.name(), "mean ", mean, " and deviation ", deviation, " give next to nothing from ", low, " to ",
         high);
  }
  const auto level = [&](double bound) { return kBelowOne * std::erf((bound - mean) / deviation / sqrt2); };
  const Tensor levels = empty(tensor.sizes(), {kFloat64, tensor.device()}).uniform_(level(low), level(high));
  const NoGrad no_grad;
  return tensor.copy_(clamp(kInverseErf({levels}) * (deviation * sqrt2) + mean, low, high));
}

const Tensor& xavier_uniform_(const Tensor& weight, double gain) {
  return uniform_with(weight, xavier_deviation("xavier_uniform_", weight, gain));
}

const Tensor& xavier_normal_(const Tensor& weight, double gain) {
  return normal_(weight, 0, xavier_deviation("xavier_normal_", weight, gain));
}

const Tensor& kaiming_uniform_(const Tensor& weight, Fan fan, double gain) {
  return uniform_with(weight, gain / std::sqrt(fan_of("kaiming_uniform_", weight, fan)));
}

const Tensor& kaiming_normal_(const Tensor& weight, Fan fan, double gain) {
  return normal_(weight, 0, gain / std::sqrt(fan_of("kaiming_normal_", weight, fan)));
}

const Tensor& orthogonal_(const Tensor& weight, double gain) {
  const auto cols = static_cast<int64_t>(fan_of("orthogonal_", weight, Fan::kIn)), rows = weight.size(0);
  if (weight.numel() == 0) return weight;
  const TensorOptions options{promote_types(weight.dtype(), kFloat32), weight.device()};
  const auto [q, r] = linalg::qr(randn({std::max(rows, cols), std::min(rows, cols)}, options));
  // Without the signs of R's diagonal, Q would not be uniformly distributed.
  const Tensor tall = gain * where(diagonal(r) < 0, -q, q);
  const NoGrad no_grad;
  return weight.copy_((rows < cols ? tall.t() : tall).reshape(weight.sizes()));
}

}  // namespace weft::nn::init
