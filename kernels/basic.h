#pragma once

// The few kernels that everything else is built on. They check nothing and do not touch the tape.

#include "weft/core/tensor.h"

namespace weft::kernels {

// Broadcasts and converts `from`, on one device.
void copy(const Tensor& to, const Tensor& from);
// The same from any device.
void copy_across(const Tensor& to, const Tensor& from);
void fill(const Tensor& to, const Scalar& value);
// to = a + b, all of one dtype.
void add(const Tensor& to, const Tensor& a, const Tensor& b);
// Sums `from` over the dimensions along which `to` broadcasts to it.
void sum_to(const Tensor& to, const Tensor& from);

// `tensor` itself if it has this dtype and these dense strides, and otherwise a copy that has.
Tensor arranged(const Tensor& tensor, DType dtype, const Shape& strides);
inline Tensor packed(const Tensor& tensor) {
  return arranged(tensor, tensor.dtype(), contiguous_strides(tensor.sizes()));
}

}  // namespace weft::kernels
