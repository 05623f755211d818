#pragma once

#include <string>

#include "weft/autograd/function.h"
#include "weft/core/format.h"

namespace weft {

// There is no step size or absolute tolerance to set: the check finds its own.
struct GradcheckOptions {
  // 2 also checks the gradient of the gradient, and so on up to 8.
  int order = 1;
  // Compares every entry of the Jacobian. Otherwise random projections come first, and entries only explain a failure.
  bool full = false;
  // The relative error that is forgiven, for a function that is computed only so exactly.
  double rtol = 1e-6;
  // Passes a function with a kink at these inputs, if its gradient is right at a point nearby.
  bool allow_kinks = false;
  // Named leaves that the function captures, to be checked too. They are changed in place, and put back.
  std::vector<std::pair<std::string, Tensor>> parameters;
  // Of the random directions and weights.
  uint64_t seed = 0;
};

// What a check found. Only kRight passes, and kKink under allow_kinks.
enum class Verdict : uint8_t {
  kRight,
  // The tape and finite differences disagree by more than their errors explain.
  kWrong,
  // There is no derivative at these inputs, as for ReLU at 0.
  kKink,
  // Two runs on the same inputs differ.
  kNondeterministic,
  // Rounding hides the slope.
  kImprecise,
  // An input or an output is NaN.
  kNotANumber,
  // There are no elements, or no output depends on any input.
  kNothingChecked,
};

// True if the check passed, so that it can stand in an `if` or EXPECT_TRUE.
struct GradcheckResult {
  explicit operator bool() const { return passed; }

  bool passed;
  // For a failure: the input, its worst element, both values there, and any pattern in the errors.
  std::string message;
  Verdict verdict;
};

// For logs and test failures.
std::ostream& operator<<(std::ostream& out, Verdict verdict);
std::ostream& operator<<(std::ostream& out, const GradcheckResult& result);

// Compares the tape's gradients with finite differences, whose steps it chooses, for the inputs that require a
// gradient. Only float64 and complex128 can pass. Every call of the function draws the same random numbers, and
// afterwards the inputs, every grad(), the global random state and what the function wrote in place are as they were.
GradcheckResult gradcheck(const TensorFunction& function, const Tensors& inputs, const GradcheckOptions& options = {});

// The same for a module, and for its parameters that are not frozen.
template <class Module>
  requires requires(Module& module) { module.named_parameters(); }
GradcheckResult gradcheck(Module& module, const Tensors& inputs, GradcheckOptions options = {}) {
  for (auto& named : module.named_parameters()) {
    if (named.second.requires_grad()) options.parameters.push_back(std::move(named));
  }
  return gradcheck(TensorFunction(std::ref(module)), inputs, options);
}

// The same for one input.
template <class Function>
GradcheckResult gradcheck(Function&& function, const Tensor& input, const GradcheckOptions& options = {}) {
  return gradcheck(function, Tensors{input}, options);
}

// With an order of at least 2.
template <class Function>
GradcheckResult gradgradcheck(Function&& function, const Tensors& inputs, GradcheckOptions options = {}) {
  options.order = std::max(options.order, 2);
  return gradcheck(function, inputs, options);
}

}  // namespace weft

template <>
struct std::formatter<weft::Verdict> : weft::StreamFormatter {};
template <>
struct std::formatter<weft::GradcheckResult> : weft::StreamFormatter {};
