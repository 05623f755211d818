#include "weft/optim/rmsprop.h"

#include "weft/optim/update.h"

namespace weft::optim {
namespace {

using kernels::Expr;

enum Buffer : uint8_t { kSquare, kMean, kVelocity };
enum ScalarName : uint8_t { kAlpha, kGain, kEps, kMomentum };

void normalize(kernels::Builder& b) {
  const Element x(b);
  const Expr grad = x.grad();
  Expr spread = x.set_buffer(kSquare, x.scalar(kAlpha) * x.buffer(kSquare) + x.scalar(kGain) * grad * grad);
  if (x.has_buffer(kMean)) {
    const Expr mean = x.set_buffer(kMean, x.buffer(kMean) + x.scalar(kGain) * (grad - x.buffer(kMean)));
    // Rounding can take the variance of a steady gradient below zero.
    spread = maximum(spread - mean * mean, 0);
  }
  Expr direction = grad / (sqrt(spread) + x.scalar(kEps));
  if (x.has_buffer(kVelocity))
    direction = x.set_buffer(kVelocity, x.scalar(kMomentum) * x.buffer(kVelocity) + direction);
  x.set_parameter(x.parameter() - x.lr() * direction);
}

constexpr kernels::Formula kRule("rmsprop", normalize, Element::operands(3));

}  // namespace

RMSprop::RMSprop(List<ParamGroup<RMSpropOptions>> groups)
    : Grouped("RMSprop", {.buffers = {"square_avg", "grad_avg", "momentum_buffer"}, .required_buffers = 1}) {
  add_groups(groups);
}

std::vector<Field> RMSprop::fields_of(RMSpropOptions& options) const {
  return {{"lr", options.lr},
          {"alpha", options.alpha},
          {"eps", options.eps},
          {"weight_decay", options.weight_decay},
          {"momentum", options.momentum},
          {"centered", options.centered},
          {"maximize", options.maximize}};
}

void RMSprop::check(const char* op, const RMSpropOptions& options) const {
  if (options.alpha > 1) fail(op, "alpha must be at most 1, but is ", options.alpha);
}

void RMSprop::update(size_t group, List<Slot*> slots, const Tensor& skip) {
  const RMSpropOptions& o = options(group);
  Update update(slots.size(), skip);
  for (Slot* slot : slots)
    update.add(*slot,
               {slot->buffer(kSquare), slot->buffer(kMean, o.centered), slot->buffer(kVelocity, o.momentum > 0)});
  update.submit(kRule, {o.lr, o.weight_decay, o.maximize}, {o.alpha, 1 - o.alpha, o.eps, o.momentum});
}

}  // namespace weft::optim
