#pragma once

// The differentiable ops that the engine itself needs. Their callers check the arguments.

#include "weft/core/tensor.h"

namespace weft::autograd {

// A new tensor with x's values, in this dtype, with these dense strides and on this device.
Tensor convert(const char* op, const Tensor& x, DType dtype, const Shape& strides, Device device);
// The sum of two tensors of one shape and dtype.
Tensor add(const Tensor& a, const Tensor& b);
// Undoes broadcasting from `sizes`, by summing.
Tensor sum_to(const Tensor& x, const Shape& sizes);
Tensor broadcast_to(const Tensor& x, const Shape& sizes);

// Gives a leaf, through all its handles, the elements, dtype and device of `data`. Its gradient follows.
void replace_data(const Tensor& leaf, const Tensor& data);

// Makes the gradient of the tensor's present history go to its grad() too, instead of that of any earlier history.
void retain(const Tensor& tensor);

// Whether nothing else can see this tensor's memory, so that it may be kept or overwritten.
bool is_sole_owner(const Tensor& tensor);

}  // namespace weft::autograd
