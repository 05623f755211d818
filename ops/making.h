#pragma once

// Helpers for the functions that make new tensors.

#include "weft/core/tensor_factory.h"

namespace weft {

// Allocates as the options say, lets `fill` write the values, and then applies requires_grad.
template <class Fill>
Tensor make(const char* op, const Shape& sizes, const TensorOptions& options, DType default_dtype, const Fill& fill) {
  Tensor tensor = allocate(op, sizes, options.dtype.value_or(default_dtype), options.device);
  if (options.requires_grad && !is_inexact(tensor.dtype()))
    fail(op, "a ", tensor.dtype(), " tensor cannot require a gradient");
  fill(tensor);
  if (options.requires_grad) tensor.requires_grad_();
  return tensor;
}

// Dropping imaginary parts unasked would give wrong results in silence.
inline void check_keeps_imaginary_part(const char* op, DType from, DType to) {
  if (is_complex(from) && !is_complex(to) && to != kBool)
    fail(op, "converting ", from, " to ", to, " would lose the imaginary part; use real() or abs()");
}

inline void check_fits(const char* op, const Scalar& value, DType dtype) {
  if (!value.fits(dtype)) fail(op, value, " does not fit in ", dtype);
}

}  // namespace weft
