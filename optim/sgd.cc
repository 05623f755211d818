#include "weft/core/error.h"
#include "weft/optim/optimizer.h"
#include "weft/optim/update.h"

namespace weft::optim {
namespace {

using kernels::Expr;

// Inputs: parameter, gradient and any velocity. Scalars: rate, momentum, decay. Attributes: Nesterov, decays.
constexpr kernels::Formula kUpdate("sgd",
                                   [](kernels::Builder& b) {
                                     b.iterate(b.input(0).sizes());
                                     const Expr parameter = b.load(0);
                                     const auto scalar = [&](int number) {
                                       return b.scalar(number, parameter.dtype());
                                     };
                                     Expr direction = b.load(1);
                                     if (b.attribute(1) != 0) direction = direction + scalar(2) * parameter;
                                     if (b.input(2).defined) {
                                       const Expr velocity = scalar(1) * b.load(2) + direction;
                                       store_unless_faulted(b, 1, b.load(2), velocity);
                                       direction = b.attribute(0) != 0 ? direction + scalar(1) * velocity : velocity;
                                     }
                                     store_unless_faulted(b, 0, parameter, parameter - scalar(0) * direction);
                                   },
                                   {.inputs = 3, .outputs = 2});

}  // namespace

SGD::SGD(List<Tensor> parameters, SGDOptions options) : Optimizer("SGD", parameters, options.lr), options_(options) {
  if (!(options.momentum >= 0 && options.weight_decay >= 0))
    fail("SGD", "momentum and weight decay must not be negative");
  if (options.nesterov && options.momentum == 0) fail("SGD", "Nesterov's method needs momentum");
}

void SGD::update(List<Slot*> slots) {
  std::vector<TensorRef> inputs, outputs;
  for (Slot* slot : slots) {
    const Tensor& velocity = options_.momentum > 0 ? slot->state_like_parameter(0) : slot->state[0];
    inputs.insert(inputs.end(), {slot->parameter, slot->parameter.impl().grad, velocity});
    outputs.insert(outputs.end(), {slot->parameter, velocity});
  }
  submit({kUpdate,
          inputs,
          outputs,
          {options_.nesterov, options_.weight_decay != 0},
          {lr(), options_.momentum, options_.weight_decay}});
}

}  // namespace weft::optim
