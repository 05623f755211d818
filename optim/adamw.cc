#include <cmath>

#include "weft/core/error.h"
#include "weft/optim/optimizer.h"
#include "weft/optim/update.h"

namespace weft::optim {
namespace {

using kernels::Builder;
using kernels::Expr;

// A launch of its own, because every block of the update reads the count.
constexpr kernels::Formula kCount("count_step",
                                  [](Builder& b) {
                                    b.iterate({});
                                    store_unless_faulted(b, 0, b.load(0), b.load(0) + 1);
                                  },
                                  {.inputs = 1, .outputs = 1});

enum ScalarName : uint8_t { kRate, kShrink, kEps, kGain1, kGain2, kBeta2, kLogBeta1, kLogBeta2 };

// Inputs: parameter, gradient, the two moving averages and the step count.
constexpr kernels::Formula kUpdate("adamw",
                                   [](Builder& b) {
                                     b.iterate(b.input(0).sizes());
                                     const Expr parameter = b.load(0), grad = b.load(1), old_mean = b.load(2),
                                                old_square = b.load(3);
                                     const auto scalar = [&](ScalarName name) {
                                       return b.scalar(name, parameter.dtype());
                                     };
                                     // 1 - beta^steps, without the cancellation.
                                     const auto correction = [&](ScalarName log_beta) {
                                       return -expm1(cast(b.load(4), parameter.dtype()) * scalar(log_beta));
                                     };
                                     const Expr mean = old_mean + scalar(kGain1) * (grad - old_mean);
                                     // In this order, a huge gradient overflows late, and then gives infinity rather
                                     // than NaN.
                                     const Expr square = scalar(kBeta2) * old_square + scalar(kGain2) * grad * grad;
                                     const Expr change = scalar(kRate) / correction(kLogBeta1) * mean /
                                                         (sqrt(square) * rsqrt(correction(kLogBeta2)) + scalar(kEps));
                                     store_unless_faulted(b, 0, parameter, parameter * scalar(kShrink) - change);
                                     store_unless_faulted(b, 1, old_mean, mean);
                                     store_unless_faulted(b, 2, old_square, square);
                                   },
                                   {.inputs = 5, .outputs = 3});

}  // namespace

AdamW::AdamW(List<Tensor> parameters, AdamWOptions options)
    : Optimizer("AdamW", parameters, options.lr), options_(options) {
  for (const double beta : options.betas) {
    if (!(beta >= 0 && beta < 1)) fail("AdamW", "each beta must be in [0, 1), but one is ", beta);
  }
  if (!(options.eps >= 0 && options.weight_decay >= 0)) fail("AdamW", "eps and weight decay must not be negative");
}

void AdamW::update(List<Slot*> slots) {
  std::vector<TensorRef> counters, inputs, outputs;
  for (Slot* slot : slots) {
    const Tensor &mean = slot->state_like_parameter(0), &square = slot->state_like_parameter(1),
                 &steps = slot->counter(2);
    counters.emplace_back(steps);
    inputs.insert(inputs.end(), {slot->parameter, slot->parameter.impl().grad, mean, square, steps});
    outputs.insert(outputs.end(), {slot->parameter, mean, square});
  }
  const auto [beta1, beta2] = options_.betas;
  submit({kCount, counters, counters});
  submit({kUpdate,
          inputs,
          outputs,
          {},
          {lr(), 1 - lr() * options_.weight_decay, options_.eps, 1 - beta1, 1 - beta2, beta2, std::log(beta1),
           std::log(beta2)}});
}

}  // namespace weft::optim
