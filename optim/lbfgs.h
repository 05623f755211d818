#pragma once

#include "weft/optim/grouped.h"

namespace weft::optim {

// How far each iteration moves. Checkpoints store these values, so they must not change.
enum class LineSearch : uint8_t { kNone = 0, kStrongWolfe = 1 };

// The defaults are PyTorch's.
struct LBFGSOptions {
  double lr = 1;
  // Iterations in one step.
  int64_t max_iter = 20;
  // Calls of the closure after which a step ends. 0 means max_iter * 5 / 4.
  int64_t max_eval = 0;
  // A step ends when no element of the gradient is larger.
  double tolerance_grad = 1e-7;
  // A step ends when the loss, or every parameter, changes by less.
  double tolerance_change = 1e-9;
  // How many past moves estimate the curvature. Each takes two copies of the parameters.
  int64_t history_size = 100;
  // Without one, each iteration moves by `lr` times its direction.
  LineSearch line_search_fn = LineSearch::kNone;
};

// A quasi-Newton method for smooth losses without noise. It treats its parameters, which must be on one device, as one
// vector, and so has one group. It decides on the host, so a step waits for the device.
class LBFGS final : public Grouped<LBFGSOptions> {
 public:
  explicit LBFGS(List<Tensor> parameters, const LBFGSOptions& options = {});

  // Returns the loss from before the step. If the closure throws, the parameters and the state are as they were.
  Tensor step(const Closure& closure) override;
  bool needs_closure() const override { return true; }
  void add_param_group(List<Tensor> /*parameters*/, const LBFGSOptions& /*options*/) override {
    fail(name(), "has only one group");
  }

  StateDict state_dict() override;

 private:
  // One move, the change of gradient that it brought, and the reciprocal of their product.
  struct Secant {
    Tensor move, grad_change;
    double rho;
  };

  // Its tensors are flat, and are never written, so a copy of it is a snapshot.
  struct Memory {
    int64_t iterations = 0;
    // Of the latest iteration.
    Tensor direction, grad;
    double distance = 0;
    // The initial estimate of the inverse Hessian, as a multiple of the identity.
    double scale = 1;
    std::vector<Secant> secants;

    void learn(const Tensor& new_grad, int64_t history_size);
    Tensor direction_for(const Tensor& new_grad) const;
    void convert(TensorOptions options);
  };

  class Vector;

  Tensor minimize(const Closure& closure, const Vector& vector, Memory& memory) const;

  std::vector<Field> fields_of(LBFGSOptions& options) const override;
  double& momentum_in(LBFGSOptions& /*options*/) const override { fail(name(), "has no momentum"); }
  void check(const char* op, const LBFGSOptions& options) const override;
  // Never called, because it needs a closure.
  void update(size_t /*group*/, List<Slot*> /*slots*/, const Tensor& /*skip*/) override {}
  std::function<void()> read_state(StateReader& reader) override;

  Memory memory_;
};

}  // namespace weft::optim
