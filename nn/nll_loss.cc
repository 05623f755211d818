#include "weft/nn/class_targets.h"
#include "weft/nn/loss.h"

namespace weft::nn {

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target, const NllLossOptions& options) {
  constexpr const char* kOp = "nll_loss";
  check_class_loss(kOp, log_probabilities, target, options.weight, false);
  if (log_probabilities.dim() == 1)
    return nll_loss(log_probabilities.unsqueeze(0), target.unsqueeze(0), options).view({});
  const ClassTargets classes{target, options.weight, options.ignore_index};
  return classes.reduce(classes.pick(kOp, log_probabilities), options.reduction)
      .to(loss_type(log_probabilities.dtype()));
}

}  // namespace weft::nn
