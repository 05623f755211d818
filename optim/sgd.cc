#include "weft/optim/sgd.h"

#include "weft/optim/update.h"

namespace weft::optim {
namespace {

using kernels::Expr;

enum Buffer : uint8_t { kVelocity };
enum ScalarName : uint8_t { kMomentum, kGain };

// The flag is Nesterov's method.
void descend(kernels::Builder& b) {
  const Element x(b);
  const Expr grad = x.grad();
  Expr direction = grad;
  if (x.has_buffer(kVelocity)) {
    const Expr added = x.has_steps() ? where(x.steps() == 1, grad, x.scalar(kGain) * grad) : grad;
    const Expr velocity = x.set_buffer(kVelocity, x.scalar(kMomentum) * x.buffer(kVelocity) + added);
    direction = x.flag() ? grad + x.scalar(kMomentum) * velocity : velocity;
  }
  x.set_parameter(x.parameter() - x.lr() * direction);
}

constexpr kernels::Formula kRule("sgd", descend, Element::operands(1));

}  // namespace

SGD::SGD(List<ParamGroup<SGDOptions>> groups)
    : Grouped("SGD", {.buffers = {"momentum_buffer"}, .required_buffers = 1}) {
  add_groups(groups);
}

std::vector<Field> SGD::fields_of(SGDOptions& options) const {
  return {{"lr", options.lr},
          {"momentum", options.momentum},
          {"dampening", options.dampening},
          {"weight_decay", options.weight_decay},
          {"nesterov", options.nesterov},
          {"maximize", options.maximize}};
}

void SGD::check(const char* op, const SGDOptions& options) const {
  if (options.dampening > 1) fail(op, "dampening must be at most 1, but is ", options.dampening);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    fail(op, "Nesterov's method needs momentum, and no dampening");
}

void SGD::update(size_t group, List<Slot*> slots, const Tensor& skip) {
  const SGDOptions& o = options(group);
  Update update(slots.size(), skip);
  for (Slot* slot : slots) {
    if (o.momentum > 0 && o.dampening > 0) {
      // The first gradient is not dampened, and only the device knows which step was the first not to be skipped.
      const Tensor& steps = slot->counter(slot->buffers[kVelocity].defined() ? 1 : 0);
      update.add(*slot, {slot->buffer(kVelocity)}, steps);
    } else {
      update.add(*slot, {slot->buffer(kVelocity, o.momentum > 0)});
    }
  }
  update.submit(kRule, {o.lr, o.weight_decay, o.maximize}, {o.momentum, 1 - o.dampening}, o.nesterov);
}

}  // namespace weft::optim
