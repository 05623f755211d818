#include "weft/nn/activation.h"

#include <numbers>

#include "weft/core/tensor_factory.h"
#include "weft/kernels/random.h"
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
// clang-format on

// Scalars: the generator's counter, p and the scale.
constexpr kernels::Formula kDropout("dropout", [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  const Expr x = b.load(0);
  b.store(0, where(draw_uniform(b, kFloat32) < b.scalar(1, kFloat32), 0, x * b.scalar(2, x.dtype())));
});

Tensor masked(const Tensor& x, double p, int64_t counter) {
  Tensor out = allocate_like(x, x.dtype());
  submit({kDropout, {x}, {out}, {}, {counter, p, p == 1 ? 0 : 1 / (1 - p)}});
  return autograd::derived("dropout", std::move(out), x, [=](const Tensor& grad) { return masked(grad, p, counter); });
}

}  // namespace

Tensor relu(const Tensor& x) { return kRelu({x}); }

Tensor gelu(const Tensor& x, GeluForm form) { return (form == GeluForm::kExact ? kGelu : kTanhGelu)({x}); }

Tensor dropout(const Tensor& x, double p, bool training, const Generator& generator) {
  check_floating("dropout", x);
  if (!(p >= 0 && p <= 1)) fail("dropout", "the probability must be from 0 to 1, but is ", p);
  return training && p > 0 ? masked(x, p, generator.reserve(x.numel())) : x;
}

}  // namespace weft::nn
