#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <utility>
#include <vector>

#include "weft/core/tensor.h"

namespace weft {

using Tensors = std::vector<Tensor>;

struct GradcheckOptions {
  // The step of the central differences.
  double eps = 1e-6;
  // A gradient passes where |analytic - numeric| <= atol + rtol * |numeric|.
  double atol = 1e-6;
  double rtol = 1e-5;
  // Of the random weights of the outputs.
  uint64_t seed = 0;
};

struct GradcheckResult {
  explicit operator bool() const { return passed; }

  bool passed;
  // For a failure: the input, its worst element, and both values there.
  std::string message;
};

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result);

// Compares the tape's gradient of a randomly weighted sum of the outputs with central differences, for every element
// of every input that requires a gradient. Those must be float64 or complex128. The inputs and their grad() are left
// as they are, and every call of the function sees the same random numbers.
GradcheckResult gradcheck(const std::function<Tensors(const Tensors&)>& function, const Tensors& inputs,
                          GradcheckOptions options = {});

// The same for a function with one tensor parameter per input: gradcheck(matmul, {a, b}).
template <class Function, size_t N>
  requires(!std::is_invocable_r_v<Tensors, Function, const Tensors&>)
GradcheckResult gradcheck(const Function& function, const Tensor (&inputs)[N], GradcheckOptions options = {}) {
  const auto call = [&]<size_t... kPosition>(const Tensors& args, std::index_sequence<kPosition...>) {
    return Tensors{function(args[kPosition]...)};
  };
  return gradcheck([&](const Tensors& args) { return call(args, std::make_index_sequence<N>()); },
                   Tensors(inputs, inputs + N), options);
}

}  // namespace weft
