#pragma once

#include <array>
#include <vector>

#include "weft/core/tensor.h"

namespace weft::optim {

// Updates parameters from their gradients, all of one device in a launch or two. Parameters without a gradient are
// skipped. So is the whole update on a GPU that has met a bad index of which the host has not yet been told.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(const Optimizer&) = delete;
  Optimizer& operator=(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  void step();
  // Drops the gradients, which frees their memory.
  void zero_grad();

  double lr() const { return lr_; }
  void set_lr(double lr);

 protected:
  // A parameter and its state. State is made on first use, in at least float32, and follows the parameter's device.
  struct Slot {
    Tensor parameter;
    std::array<Tensor, 3> state;

    const Tensor& state_like_parameter(size_t number);
    const Tensor& counter(size_t number);
  };

  Optimizer(const char* name, List<Tensor> parameters, double lr);

  // For slots of one device, each with a gradient.
  virtual void update(List<Slot*> slots) = 0;

 private:
  const char* name_;
  std::vector<Slot> slots_;
  double lr_ = 0;
};

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class SGD final : public Optimizer {
 public:
  explicit SGD(List<Tensor> parameters, SGDOptions options = {});

 private:
  void update(List<Slot*> slots) override;

  SGDOptions options_;
};

struct AdamWOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

// Adam with the weight decay applied to the parameter, not to its gradient.
class AdamW final : public Optimizer {
 public:
  explicit AdamW(List<Tensor> parameters, AdamWOptions options = {});

 private:
  void update(List<Slot*> slots) override;

  AdamWOptions options_;
};

}  // namespace weft::optim
