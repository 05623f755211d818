#include "weft/nn/activation.h"

#include <numbers>

#include "weft/core/tensor_factory.h"
#include "weft/nn/loss_math.h"
#include "weft/ops/pointwise_op.h"

namespace weft::nn {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

constexpr double kTanhScale = sqrt2 * inv_sqrtpi, kTanhCubic = 0.044715;

constexpr auto kNormalCdf = [](const auto& x) { return 0.5 + 0.5 * erf(x * (1 / sqrt2)); };
// (1 + tanh(u)) / 2 is sigmoid(2u), which keeps its precision in the negative tail.
constexpr auto kTanhCdf = [](const auto& x) {
  return sigmoid(x * (2 * kTanhScale + 2 * kTanhScale * kTanhCubic * square(x)));
};

// clang-format off
constinit const PointwiseOp kRelu("relu", kRealTyping, [](Expr x) { return maximum(x, 0); },
    [](const auto& v) { return where(v.out <= 0, 0, v.grad); });
constinit const PointwiseOp kGelu("gelu", kFloatOnlyTyping, [](Expr x) { return x * kNormalCdf(x); },
    [](const auto& v) { return v.grad * (kNormalCdf(v.x) + v.x * exp(-0.5 * square(v.x)) * (inv_sqrtpi / sqrt2)); });
constinit const PointwiseOp kTanhGelu("gelu", kFloatOnlyTyping, [](Expr x) { return x * kTanhCdf(x); },
    [](const auto& v) {
      const auto cdf = kTanhCdf(v.x), slope = cdf * (1 - cdf) * v.x;
      return v.grad * (cdf + 2 * kTanhScale * (slope + slope * v.x * v.x * (3 * kTanhCubic)));
    });
constinit const PointwiseOp kSilu("silu", kFloatOnlyTyping, [](Expr x) { return x * sigmoid(x); },
    [](const auto& v) { const auto gate = sigmoid(v.x); return v.grad * gate * (1 + v.x * (1 - gate)); });
constinit const PointwiseOp kLeakyRelu("leaky_relu", kFloatOnlyTyping,
    [](Expr x, Expr slope) { return where(x > 0, x, x * slope); },
    [](const auto& v) { return where(v.x > 0, v.grad, v.grad * v.y); });
// The inner where() keeps an overflow in the unused branch out of higher derivatives.
constinit const PointwiseOp kElu("elu", kFloatOnlyTyping, [](Expr x, Expr alpha) { return where(x > 0, x, alpha * expm1(x)); },
    [](const auto& v) { return where(v.x > 0, v.grad, v.grad * v.y * exp(where(v.x > 0, 0, v.x))); });
constinit const PointwiseOp kSoftplus("softplus", kFloatOnlyTyping,
    [](Expr x, Expr beta, Expr threshold) { return where(x * beta > threshold, x, log_one_plus_exp(x * beta) / beta); },
    [](const auto& v) { return where(v.x * v.y > v.z, v.grad, v.grad * sigmoid(v.x * v.y)); });
// clang-format on

}  // namespace

Tensor relu(const Tensor& x) { return kRelu({x}); }

Tensor gelu(const Tensor& x, GeluForm form) { return (form == GeluForm::kExact ? kGelu : kTanhGelu)({x}); }

Tensor silu(const Tensor& x) { return kSilu({x}); }

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  check_floating("leaky_relu", x);
  return kLeakyRelu({x, negative_slope});
}

Tensor elu(const Tensor& x, double alpha) {
  check_floating("elu", x);
  return kElu({x, alpha});
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  check_floating("softplus", x);
  if (beta == 0) fail("softplus", "beta must not be 0");
  return kSoftplus({x, beta, threshold});
}

}  // namespace weft::nn
