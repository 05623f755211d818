#pragma once

#include "weft/tests/testing.h"

namespace weft::testing {

// Rosenbrock's valley in four dimensions, over two parameters. generate.py has the same.
struct Valley {
  explicit Valley(TensorOptions leaf) : parameters{tensor({-1.25, 1, 0.5}, leaf), tensor({-0.5}, leaf)} {}

  Tensor position() const { return cat(parameters).detach(); }

  Tensor loss() const {
    const Tensor x = cat(parameters), head = x.narrow(0, 0, 3);
    return (3 * square(x.narrow(0, 1, 3) - square(head)) + square(1 - head)).sum();
  }

  void step(optim::Optimizer& optimizer) {
    optimizer.step([&] {
      ++evaluations;
      optimizer.zero_grad();
      Tensor value = loss();
      value.backward();
      return value;
    });
  }

  Tensors parameters;
  int evaluations = 0;
};

using MakeOptimizer = std::function<std::unique_ptr<optim::Optimizer>(const Tensors&)>;

template <class Kind>
using OptionsOf = std::remove_cvref_t<decltype(std::declval<Kind>().options())>;

template <class Kind>
MakeOptimizer with(OptionsOf<Kind> options = {}) {
  return [=](const Tensors& parameters) { return std::make_unique<Kind>(parameters, options); };
}

// A group for each of two parameters.
template <class Kind>
MakeOptimizer with(OptionsOf<Kind> first, OptionsOf<Kind> second) {
  return [=](const Tensors& parameters) {
    auto optimizer = std::make_unique<Kind>(Tensors{parameters[0]}, first);
    optimizer->add_param_group({parameters[1]}, second);
    return optimizer;
  };
}

// A copy that later steps leave alone, on the CPU, as a file would give it.
inline StateDict snapshot(Stateful& object) {
  StateDict state = object.state_dict();
  for (auto& [key, value] : state) value = value.cpu().clone();
  return state;
}

inline void expect_state(Stateful& object, const StateDict& expected) {
  const StateDict state = object.state_dict();
  EXPECT_EQ(state.size(), expected.size());
  for (const auto& [key, value] : expected) EXPECT_THAT(state.at(key), IsNear(value, 0)) << key;
}

}  // namespace weft::testing
