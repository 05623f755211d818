// Losses that compare element with element.

#include "weft/core/tensor_factory.h"
#include "weft/nn/loss_math.h"
#include "weft/ops/pointwise_op.h"

namespace weft::nn {
namespace {

// The target's gradient is the input's, negated.
template <class Forward, class Slope>
constexpr PointwiseOp distance_op(const char* name, Forward forward, Slope /*slope*/) {
  return PointwiseOp(
      name, kFloatOnlyTyping, forward, [](const auto& v) { return v.grad * Slope()(v.x - v.y, v); },
      [](const auto& v) { return -v.grad * Slope()(v.x - v.y, v); });
}

// clang-format off
constinit const PointwiseOp kSquared = distance_op("mse_loss", [](Expr x, Expr y) { return square(x - y); },
    [](const auto& error, const auto&) { return 2 * error; });
constinit const PointwiseOp kAbsolute = distance_op("l1_loss", [](Expr x, Expr y) { return abs(x - y); },
    [](const auto& error, const auto&) { return sign(error); });
constinit const PointwiseOp kSmooth = distance_op("smooth_l1_loss",
    [](Expr x, Expr y, Expr beta) { return where(abs(x - y) < beta, 0.5 * square(x - y) / beta, abs(x - y) - 0.5 * beta); },
    [](const auto& error, const auto& v) { return where(abs(error) >= v.z, sign(error), error / v.z); });
constinit const PointwiseOp kHuber = distance_op("huber_loss",
    [](Expr x, Expr y, Expr delta) { return where(abs(x - y) < delta, 0.5 * square(x - y), delta * (abs(x - y) - 0.5 * delta)); },
    [](const auto& error, const auto& v) { return where(abs(error) >= v.z, sign(error) * v.z, error); });
constinit const PointwiseOp kDivergence("kl_div", kFloatOnlyTyping,
    [](Expr x, Expr y) { return where(y == 0, 0, y * (log(y) - x)); },
    [](const auto& v) { return -v.grad * v.y; }, [](const auto& v) { return v.grad * (log(v.y) + 1 - v.x); });
constinit const PointwiseOp kLogDivergence("kl_div", kFloatOnlyTyping,
    [](Expr x, Expr y) { return where(exp(y) == 0, 0, exp(y) * (y - x)); },
    [](const auto& v) { return -v.grad * exp(v.y); },
    [](const auto& v) { return v.grad * exp(v.y) * where(exp(v.y) == 0, 0, v.y + 1 - v.x); });
// The third argument weighs the positive term.
constinit const PointwiseOp kLogistic("binary_cross_entropy_with_logits", kFloatOnlyTyping,
    [](Expr x, Expr y, Expr z) {
      const Expr tail = log1p(exp(-abs(x)));
      return where(y == 1, 0, (1 - y) * (maximum(x, 0) + tail)) + where(y == 0, 0, z * y * (maximum(-x, 0) + tail));
    },
    [](const auto& v) { return v.grad * ((1 - v.y) * sigmoid(v.x) - v.z * v.y * sigmoid(-v.x)); },
    [](const auto& v) { return v.grad * ((v.z - 1) * log_one_plus_exp(-v.x) - v.x); },
    [](const auto& v) { return v.grad * v.y * log_one_plus_exp(-v.x); });
// clang-format on

// `weight` may be undefined.
template <class... More>
Tensor weighted_loss(const PointwiseOp& op, const Tensor& input, const Tensor& target, const Tensor& weight,
                     Reduce reduction, const More&... more) {
  check_floating(op.name(), input);
  check_same_device(op.name(), input, target);
  if (!broadcasts_to(input.sizes(), target.sizes()) && !broadcasts_to(target.sizes(), input.sizes())) {
    fail(op.name(), "an input of shape ", input.sizes(), " does not match a target of shape ", target.sizes());
  }
  // An error that fits a half type may have a square that does not, so sums are made of float32 terms.
  const DType dtype = result_type({input, target});
  const bool widens = is_half(dtype) && (Autocast::dtype() || reduction != Reduce::kNone);
  const Tensor each =
      op({widens ? input.to(kFloat32) : input, widens && input.dim() == 0 ? target.to(kFloat32) : target, more...});
  return reduce_losses(weight.defined() ? each * weight : each, reduction).to(loss_type(dtype));
}

template <class... More>
Tensor loss(const PointwiseOp& op, const Tensor& input, const Tensor& target, Reduce reduction, More... more) {
  return weighted_loss(op, input, target, {}, reduction, more...);
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, Reduce reduction) {
  return loss(kSquared, input, target, reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, Reduce reduction) {
  return loss(kAbsolute, input, target, reduction);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduce reduction, double beta) {
  if (!(beta >= 0)) fail("smooth_l1_loss", "beta must not be negative, but is ", beta);
  return beta == 0 ? l1_loss(input, target, reduction) : loss(kSmooth, input, target, reduction, beta);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, Reduce reduction, double delta) {
  if (!(delta > 0)) fail("huber_loss", "delta must be positive, but is ", delta);
  return loss(kHuber, input, target, reduction, delta);
}

Tensor kl_div(const Tensor& input, const Tensor& target, Reduce reduction, bool log_target) {
  return loss(log_target ? kLogDivergence : kDivergence, input, target, reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options) {
  const auto& [reduction, weight, pos_weight] = options;
  for (const Tensor& factor : {weight, pos_weight}) {
    if (!factor.defined()) continue;
    check_same_device(kLogistic.name(), logits, factor);
    if (!broadcasts_to(factor.sizes(), logits.sizes()))
      fail(kLogistic.name(), "a weight of shape ", factor.sizes(), " does not fit logits of shape ", logits.sizes());
  }
  return weighted_loss(kLogistic, logits, target, weight, reduction, pos_weight.defined() ? Operand(pos_weight) : 1);
}

}  // namespace weft::nn
