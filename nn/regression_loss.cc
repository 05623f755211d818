#include "weft/core/tensor_factory.h"
#include "weft/nn/loss.h"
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
// clang-format on

template <class... More>
Tensor loss(const PointwiseOp& op, const Tensor& input, const Tensor& target, Reduce reduction, More... more) {
  check_floating(op.name(), input);
  check_same_device(op.name(), input, target);
  if (!broadcasts_to(input.sizes(), target.sizes()) && !broadcasts_to(target.sizes(), input.sizes())) {
    fail(op.name(), "an input of shape ", input.sizes(), " does not match a target of shape ", target.sizes());
  }
  // An error that fits a half type may have a square that does not, so sums are made of float32 terms.
  const DType dtype = result_type({input, target});
  const bool widens = is_half(dtype) && (Autocast::dtype() || reduction != Reduce::kNone);
  Tensor each =
      op({widens ? input.to(kFloat32) : input, widens && input.dim() == 0 ? target.to(kFloat32) : target, more...});
  if (reduction == Reduce::kNone) return each;
  return (reduction == Reduce::kMean ? each.mean() : each.sum()).to(Autocast::dtype() ? each.dtype() : dtype);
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

}  // namespace weft::nn
