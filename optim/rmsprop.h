#pragma once

#include "weft/optim/grouped.h"

namespace weft::optim {

// The defaults are PyTorch's. `weight_decay` and `maximize` are as in SGDOptions.
struct RMSpropOptions {
  double lr = 1e-2;
  // How much of the average squared gradient each step keeps.
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  // Divides by the gradient's standard deviation instead of its root mean square.
  bool centered = false;
  bool maximize = false;
};

// Divides each gradient by the root of a running average of its square, plus eps.
class RMSprop final : public Grouped<RMSpropOptions> {
 public:
  // One group, or several with options of their own.
  explicit RMSprop(List<Tensor> parameters, const RMSpropOptions& options = {})
      : RMSprop({{{parameters.begin(), parameters.end()}, options}}) {}
  explicit RMSprop(List<ParamGroup<RMSpropOptions>> groups);

 private:
  std::vector<Field> fields_of(RMSpropOptions& options) const override;
  double& momentum_in(RMSpropOptions& options) const override { return options.momentum; }
  void check(const char* op, const RMSpropOptions& options) const override;
  void update(size_t group, List<Slot*> slots, const Tensor& skip) override;
};

}  // namespace weft::optim
