#include "weft/gradcheck/gradcheck.h"

#include <ostream>

#include "weft/autograd/state_log.h"
#include "weft/core/tensor_factory.h"
#include "weft/gradcheck/first_order.h"
#include "weft/gradcheck/inspector.h"
#include "weft/gradcheck/pullback.h"
#include "weft/ops/pointwise.h"

namespace weft {
namespace {

using checker::Problem;
using checker::Variable;

constexpr const char* kOp = "gradcheck";
constexpr int kMostOrder = 8;

class KeptRandomState {
 public:
  KeptRandomState() = default;
  ~KeptRandomState() { Generator::global().set_state(state_); }
  KeptRandomState(const KeptRandomState&) = delete;
  KeptRandomState& operator=(const KeptRandomState&) = delete;

 private:
  Generator::State state_ = Generator::global().state();
};

Problem problem_of(const TensorFunction& function, const Tensors& inputs, const GradcheckOptions& options) {
  Problem problem{std::cref(function), inputs};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined() && inputs[i].requires_grad())
      problem.variables.push_back({concat("input ", i), inputs[i], i});
  }
  for (const auto& [name, parameter] : options.parameters) {
    check_writable(kOp, parameter);
    if (!parameter.requires_grad() || !parameter.is_leaf()) fail(kOp, name, " must be a leaf that requires a gradient");
    problem.variables.push_back({name, parameter});
  }
  if (problem.variables.empty()) fail(kOp, "no input requires a gradient, so there is nothing to check");
  return problem;
}

// The backward pass as a function of the inputs and of the outputs' cotangents.
Problem backward_of(const Problem& problem, const Generator& generator) {
  const checker::Probe probe(problem);
  Problem next = problem;
  next.create_graph = false;
  next.source_scale =
      std::max(problem.source_scale.value_or(0), checker::number(abs(checker::finite_part(probe.values())).amax()));
  next.output_names.clear();
  for (const Variable& variable : problem.variables) next.output_names.push_back("the gradient of " + variable.name);
  for (const Tensor& output : probe.outputs()) {
    Tensor& cotangent = next.inputs.emplace_back();
    if (!is_inexact(output.dtype())) continue;
    const Tensor drawn = checker::random_weights(2 * output.numel(), output.device(), generator);
    cotangent =
        checker::from_coordinates(is_complex(output.dtype()) ? drawn : drawn.narrow(0, 0, output.numel()), output);
    cotangent = where(isfinite(output), cotangent, 0).requires_grad_();
    next.variables.push_back(
        {concat("cotangent ", next.inputs.size() - 1 - problem.inputs.size()), cotangent, next.inputs.size() - 1});
  }
  next.function = [problem](const Tensors& args) {
    const auto first_cotangent = args.begin() + std::ssize(problem.inputs);
    Tensors leaves;
    for (const auto& [name, given, argument] : problem.variables) leaves.push_back(argument ? args[*argument] : given);
    return pull_back(problem.function({args.begin(), first_cotangent}), leaves, {first_cotangent, args.end()},
                     {.create_graph = true});
  };
  return next;
}

GradcheckResult check_orders(Problem problem, const GradcheckOptions& options) {
  const Generator generator(options.seed + 1);
  for (int order = 1;; ++order) {
    const std::string subject = order == 1 ? "gradient" : concat("derivative of order ", order);
    GradcheckResult result = check_first_order(problem, options, subject);
    if (!result || order == options.order) return result;
    // The next order differentiates this form of the gradient, so it must be right too.
    problem.create_graph = true;
    if (result = check_first_order(problem, options, subject + " under create_graph"); !result) return result;
    problem = backward_of(problem, generator);
  }
}

GradcheckResult check_nearby(Problem problem, const GradcheckOptions& options) {
  constexpr double kDistance = 1e-3;
  const Generator generator(options.seed + 2);
  autograd::Rehearsal rehearsal;
  for (auto& [name, given, argument] : problem.variables) {
    const Tensor origin = checker::coordinates_of(given), sizes = abs(checker::finite_part(origin));
    // Positive, because most domains that end at 0 lie above it.
    const Tensor shift = abs(checker::random_weights(origin.numel(), origin.device(), generator)) *
                         where(sizes > 0, sizes, 1) * kDistance;
    const Tensor moved = checker::from_coordinates(origin + shift, given);
    if (argument) {
      given = problem.inputs[*argument] = moved.detach().requires_grad_();
    } else {
      given.detach().copy_(moved);
    }
  }
  rehearsal.stop_watching();
  GradcheckResult result = check_orders(problem, options);
  rehearsal.finish();
  return result;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Verdict verdict) {
  constexpr std::array kNames = {"right",     "wrong",        "kink",           "nondeterministic",
                                 "imprecise", "not a number", "nothing checked"};
  return out << kNames.at(static_cast<size_t>(verdict));
}

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result) { return out << result.message; }

GradcheckResult gradcheck(const TensorFunction& function, const Tensors& inputs, const GradcheckOptions& options) {
  if (options.order < 1 || options.order > kMostOrder)
    fail(kOp, "the order must be from 1 to ", kMostOrder, ", but is ", options.order);
  if (!(options.rtol > 0 && options.rtol < 1)) fail(kOp, "rtol must be between 0 and 1, but is ", options.rtol);
  const KeptRandomState kept;
  const Problem problem = problem_of(function, inputs, options);
  GradcheckResult result = check_orders(problem, options);
  if (result.verdict != Verdict::kKink) return result;
  GradcheckResult nearby = check_nearby(problem, options);
  if (nearby.verdict == Verdict::kWrong)
    return {false, "the inputs are at a kink, and near it " + nearby.message, Verdict::kWrong};
  if (nearby)
    result.message += options.allow_kinks ? " The gradient is right nearby."
                                          : " The gradient is right nearby: move the input, or set allow_kinks.";
  result.passed = nearby && options.allow_kinks;
  return result;
}

}  // namespace weft
