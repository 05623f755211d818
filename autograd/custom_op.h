#pragma once

#include "weft/autograd/function.h"

namespace weft {

namespace autograd {
class Backward;
class Saved;
}  // namespace autograd

// What a CustomOp's backward function is given.
class BackwardCall {
 public:
  BackwardCall(const autograd::Backward& backward, const std::vector<autograd::Saved>& inputs,
               const std::vector<autograd::Saved>& outputs)
      : backward_(backward), inputs_(inputs), outputs_(outputs) {}

  // An output's gradient, which may have any strides and must not be written. It is zeros if the output had no effect.
  Tensor grad(size_t output = 0) const;
  // These throw if the tensor has been written since the forward pass.
  Tensor input(size_t number = 0) const;
  Tensor output(size_t number = 0) const;
  // Whether the gradient of this input will be used.
  bool needs(size_t input) const;

 private:
  const autograd::Backward& backward_;
  const std::vector<autograd::Saved>&inputs_, &outputs_;
};

// An op with a gradient of your own:
//
//   const CustomOp cube("cube", [](const Tensor& x) { return x * x * x; },
//                       [](const BackwardCall& c) { return 3 * square(c.input()) * c.grad(); });
//   Tensor y = cube(x);
//
// The forward function runs off the tape, and must not write its inputs. The backward function returns a tensor or
// Tensors: one for each input, of its shape, or undefined for zeros. If it is written in tensor ops, the op has higher
// derivatives too.
class CustomOp {
 public:
  // Errors name the op by `name`. Copies share the two functions.
  template <std::invocable<const BackwardCall&> Function>
  CustomOp(std::string_view name, TensorFunction forward, Function backward)
      : CustomOp(name, {std::move(forward), [backward = std::move(backward)](const BackwardCall& call) {
                          return Tensors{backward(call)};
                        }}) {}

  // For any number of outputs.
  Tensors operator()(const Tensors& inputs) const;
  // For one.
  template <std::convertible_to<Tensor>... Inputs>
  Tensor operator()(const Inputs&... inputs) const {
    return only((*this)(Tensors{inputs...}));
  }

 private:
  struct Functions {
    TensorFunction forward;
    std::function<Tensors(const BackwardCall&)> backward;
  };

  CustomOp(std::string_view name, Functions functions);
  Tensor only(const Tensors& outputs) const;

  const char* name_;
  std::shared_ptr<const Functions> functions_;
};

}  // namespace weft
