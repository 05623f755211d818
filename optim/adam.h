#pragma once

#include "weft/optim/grouped.h"

namespace weft::optim {

// What weight decay acts on: Adam adds it to the gradient, and AdamW shrinks the parameter.
enum class Decay : uint8_t { kOfGradient, kOfParameter };

// Use it as AdamOptions or AdamWOptions.
template <Decay kDecay>
struct BasicAdamOptions {
  double lr = 1e-3;
  // How much of the average gradient, and of the average squared gradient, each step keeps.
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = kDecay == Decay::kOfParameter ? 1e-2 : 0;
  // Divides by the largest second moment so far.
  bool amsgrad = false;
  // Climbs the gradient instead.
  bool maximize = false;
};

// What Adam and AdamW share. It keeps two averages of each parameter's size, or three with amsgrad.
template <Decay kDecay>
class BasicAdam final : public Grouped<BasicAdamOptions<kDecay>> {
 public:
  using Options = BasicAdamOptions<kDecay>;

  // One group, or several with options of their own.
  explicit BasicAdam(List<Tensor> parameters, const Options& options = {})
      : BasicAdam({{{parameters.begin(), parameters.end()}, options}}) {}
  explicit BasicAdam(List<ParamGroup<Options>> groups);

 private:
  std::vector<Field> fields_of(Options& options) const override;
  double& momentum_in(Options& options) const override { return options.betas[0]; }
  void check(const char* op, const Options& options) const override;
  void update(size_t group, List<Optimizer::Slot*> slots, const Tensor& skip) override;
};

extern template class BasicAdam<Decay::kOfGradient>;
extern template class BasicAdam<Decay::kOfParameter>;

// PyTorch's optimizers of these names.
using Adam = BasicAdam<Decay::kOfGradient>;
using AdamOptions = BasicAdamOptions<Decay::kOfGradient>;
using AdamW = BasicAdam<Decay::kOfParameter>;
using AdamWOptions = BasicAdamOptions<Decay::kOfParameter>;

}  // namespace weft::optim
