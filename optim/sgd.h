#pragma once

#include "weft/optim/grouped.h"

namespace weft::optim {

// The defaults are PyTorch's.
struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  // The share of each gradient, after the first, that is kept out of the momentum.
  double dampening = 0;
  // This times the parameter is added to its gradient.
  double weight_decay = 0;
  // It needs momentum, and no dampening.
  bool nesterov = false;
  // Climbs the gradient instead.
  bool maximize = false;
};

// velocity = momentum * velocity + gradient, and parameter -= lr * velocity. Without momentum it keeps no state.
class SGD final : public Grouped<SGDOptions> {
 public:
  // One group, or several with options of their own.
  explicit SGD(List<Tensor> parameters, const SGDOptions& options = {})
      : SGD({{{parameters.begin(), parameters.end()}, options}}) {}
  explicit SGD(List<ParamGroup<SGDOptions>> groups);

 private:
  std::vector<Field> fields_of(SGDOptions& options) const override;
  double& momentum_in(SGDOptions& options) const override { return options.momentum; }
  void check(const char* op, const SGDOptions& options) const override;
  void update(size_t group, List<Slot*> slots, const Tensor& skip) override;
};

}  // namespace weft::optim
