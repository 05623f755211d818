#include "weft/nn/loss_layers.h"

namespace weft::nn {
namespace {

template <class Function, class... Args>
Loss::Function with(Function function, Args... args) {
  return [=](const Tensor& input, const Tensor& target, const Loss&) { return function(input, target, args...); };
}

template <class Options>
Loss::Function with_weights(Tensor (*function)(const Tensor&, const Tensor&, const Options&), const Options& options) {
  return [=](const Tensor& input, const Tensor& target, const Loss& self) {
    Options current = options;
    current.weight = self.weight;
    if constexpr (requires { current.pos_weight; }) current.pos_weight = self.pos_weight;
    return function(input, target, current);
  };
}

// A handle of its own, so that to() leaves the caller's where it is.
Tensor own(const Tensor& tensor) { return tensor.defined() ? tensor.detach() : tensor; }

}  // namespace

Loss::Loss(Function function, const Tensor& weight, const Tensor& pos_weight)
    : weight(own(weight)), pos_weight(own(pos_weight)), function_(std::move(function)) {}

void Loss::list(Members& members) {
  members.buffer("weight", weight);
  members.buffer("pos_weight", pos_weight);
}

CrossEntropyLoss::CrossEntropyLoss(const CrossEntropyOptions& options)
    : Loss(with_weights(cross_entropy, options), options.weight) {}
NLLLoss::NLLLoss(const NllLossOptions& options) : Loss(with_weights(nll_loss, options), options.weight) {}
BCEWithLogitsLoss::BCEWithLogitsLoss(const BinaryCrossEntropyOptions& options)
    : Loss(with_weights(binary_cross_entropy_with_logits, options), options.weight, options.pos_weight) {}
KLDivLoss::KLDivLoss(Reduce reduction, bool log_target) : Loss(with(kl_div, reduction, log_target)) {}
MSELoss::MSELoss(Reduce reduction) : Loss(with(mse_loss, reduction)) {}
L1Loss::L1Loss(Reduce reduction) : Loss(with(l1_loss, reduction)) {}
SmoothL1Loss::SmoothL1Loss(Reduce reduction, double beta) : Loss(with(smooth_l1_loss, reduction, beta)) {}
HuberLoss::HuberLoss(Reduce reduction, double delta) : Loss(with(huber_loss, reduction, delta)) {}

}  // namespace weft::nn
