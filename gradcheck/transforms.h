#pragma once

// Derivatives of functions, at given inputs. No leaf's grad() changes. A result can be differentiated again if it
// depends on a tensor that requires a gradient, be that an input or something that the function captures, except under
// NoGrad. Each has a form for one input and one output, and one for any numbers of them.

#include "weft/autograd/function.h"

namespace weft {

// What the forms for one input and one output take.
using UnaryFunction = std::function<Tensor(const Tensor&)>;

// A function's own value, and a product with its derivative.
template <class T>
struct ValueAndProduct {
  T value, product;
};

// The gradients of the inputs, from one cotangent per output.
ValueAndProduct<Tensors> vjp(const TensorFunction& function, const Tensors& inputs, const Tensors& cotangents);
ValueAndProduct<Tensor> vjp(const UnaryFunction& function, const Tensor& input, const Tensor& cotangent);

// How the outputs change along one tangent per input. It differentiates the backward pass, which must allow that.
ValueAndProduct<Tensors> jvp(const TensorFunction& function, const Tensors& inputs, const Tensors& tangents);
ValueAndProduct<Tensor> jvp(const UnaryFunction& function, const Tensor& input, const Tensor& tangent);

// For a function to one real number: its Hessian times one vector per input.
ValueAndProduct<Tensors> hvp(const TensorFunction& function, const Tensors& inputs, const Tensors& vectors);
ValueAndProduct<Tensor> hvp(const UnaryFunction& function, const Tensor& input, const Tensor& vector);

// Of real tensors. Block [i][j] has the sizes of output i and then of input j. It takes a backward pass per element of
// the outputs.
std::vector<Tensors> jacobian(const TensorFunction& function, const Tensors& inputs);
Tensor jacobian(const UnaryFunction& function, const Tensor& input);

// The Jacobian of the gradient of a function to one real number.
std::vector<Tensors> hessian(const TensorFunction& function, const Tensors& inputs);
Tensor hessian(const UnaryFunction& function, const Tensor& input);

}  // namespace weft
