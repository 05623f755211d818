#pragma once

// Modules for the losses of the same names. Their weights are buffers, so to() moves them.

#include "weft/nn/loss.h"
#include "weft/nn/module.h"

namespace weft::nn {

// What they share. Call one as loss(input, target).
class Loss : public Module {
 public:
  using Function = std::function<Tensor(const Tensor& input, const Tensor& target, const Loss& self)>;

  Tensor operator()(const Tensor& input, const Tensor& target) const { return function_(input, target, *this); }
  void list(Members& members) override;

  // Those of the options, or undefined.
  Tensor weight, pos_weight;

 protected:
  explicit Loss(Function function, const Tensor& weight = {}, const Tensor& pos_weight = {});

 private:
  Function function_;
};

// clang-format off
// weft/nn/loss.h describes the arguments.
struct CrossEntropyLoss : Loss { explicit CrossEntropyLoss(const CrossEntropyOptions& options = {}); };
struct NLLLoss : Loss { explicit NLLLoss(const NllLossOptions& options = {}); };
struct BCEWithLogitsLoss : Loss { explicit BCEWithLogitsLoss(const BinaryCrossEntropyOptions& options = {}); };
struct KLDivLoss : Loss { explicit KLDivLoss(Reduce reduction = Reduce::kMean, bool log_target = false); };
struct MSELoss : Loss { explicit MSELoss(Reduce reduction = Reduce::kMean); };
struct L1Loss : Loss { explicit L1Loss(Reduce reduction = Reduce::kMean); };
struct SmoothL1Loss : Loss { explicit SmoothL1Loss(Reduce reduction = Reduce::kMean, double beta = 1); };
struct HuberLoss : Loss { explicit HuberLoss(Reduce reduction = Reduce::kMean, double delta = 1); };
// clang-format on

}  // namespace weft::nn
