#include "weft/optim/adam.h"

#include <cmath>

#include "weft/optim/update.h"

namespace weft::optim {
namespace {

using kernels::Expr;

enum Buffer : uint8_t { kMean, kSquare, kLargestSquare };
enum ScalarName : uint8_t { kShrink, kEps, kGain1, kGain2, kBeta2, kLogBeta1, kLogBeta2 };

void adapt(kernels::Builder& b) {
  const Element x(b);
  // 1 - beta^steps, without the cancellation.
  const auto correction = [&](ScalarName log_beta) {
    return -expm1(cast(x.steps(), x.parameter().dtype()) * x.scalar(log_beta));
  };
  const Expr grad = x.grad();
  const Expr mean = x.set_buffer(kMean, x.buffer(kMean) + x.scalar(kGain1) * (grad - x.buffer(kMean)));
  // In this order, a huge gradient overflows late, and then gives infinity rather than NaN.
  Expr square = x.set_buffer(kSquare, x.scalar(kBeta2) * x.buffer(kSquare) + x.scalar(kGain2) * grad * grad);
  if (x.has_buffer(kLargestSquare)) square = x.set_buffer(kLargestSquare, maximum(x.buffer(kLargestSquare), square));
  const Expr change =
      x.lr() / correction(kLogBeta1) * mean / (sqrt(square) * rsqrt(correction(kLogBeta2)) + x.scalar(kEps));
  x.set_parameter(x.parameter() * x.scalar(kShrink) - change);
}

constexpr kernels::Formula kRule("adam", adapt, Element::operands(3));

}  // namespace

template <Decay kDecay>
BasicAdam<kDecay>::BasicAdam(List<ParamGroup<Options>> groups)
    : Grouped<Options>(
          kDecay == Decay::kOfParameter ? "AdamW" : "Adam",
          {.buffers = {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"}, .required_buffers = 2, .requires_steps = true}) {
  this->add_groups(groups);
}

template <Decay kDecay>
std::vector<Field> BasicAdam<kDecay>::fields_of(Options& options) const {
  return {{"lr", options.lr},
          {"beta1", options.betas[0]},
          {"beta2", options.betas[1]},
          {"eps", options.eps},
          {"weight_decay", options.weight_decay},
          {"amsgrad", options.amsgrad},
          {"maximize", options.maximize}};
}

template <Decay kDecay>
void BasicAdam<kDecay>::check(const char* op, const Options& options) const {
  for (const double beta : options.betas) {
    if (beta >= 1) fail(op, "each beta must be below 1, but one is ", beta);
  }
}

template <Decay kDecay>
void BasicAdam<kDecay>::update(size_t group, List<Optimizer::Slot*> slots, const Tensor& skip) {
  const Options& o = this->options(group);
  Update update(slots.size(), skip);
  for (Optimizer::Slot* slot : slots) {
    update.add(*slot, {slot->buffer(kMean), slot->buffer(kSquare), slot->buffer(kLargestSquare, o.amsgrad)},
               slot->counter());
  }
  constexpr bool kShrinks = kDecay == Decay::kOfParameter;
  const double shrink = kShrinks ? 1 - o.lr * o.weight_decay : 1;
  const auto [beta1, beta2] = o.betas;
  update.submit(kRule, {o.lr, kShrinks ? 0 : o.weight_decay, o.maximize},
                {shrink, o.eps, 1 - beta1, 1 - beta2, beta2, std::log(beta1), std::log(beta2)});
}

template class BasicAdam<Decay::kOfGradient>;
template class BasicAdam<Decay::kOfParameter>;

}  // namespace weft::optim
