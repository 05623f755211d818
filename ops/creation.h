#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "weft/core/tensor.h"

namespace weft {

// float32 on the CPU, unless the options say otherwise. empty() leaves its values unspecified.
Tensor empty(const Shape& sizes, TensorOptions options = {});
Tensor zeros(const Shape& sizes, TensorOptions options = {});
Tensor ones(const Shape& sizes, TensorOptions options = {});
// By default bool, int64, float32 or complex64, whichever kind the value is.
Tensor full(const Shape& sizes, const Scalar& value, TensorOptions options = {});

// With the shape, dtype, device and memory order of `model`.
Tensor empty_like(const Tensor& model);
Tensor zeros_like(const Tensor& model);
Tensor ones_like(const Tensor& model);
Tensor full_like(const Tensor& model, const Scalar& value);

// start, start + step... up to but not including end. By default int64 if all are integers, and otherwise float32.
Tensor arange(const Scalar& end, TensorOptions options = {});
Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step = 1, TensorOptions options = {});
// `steps` evenly spaced values, with both ends exact.
Tensor linspace(double start, double end, int64_t steps, TensorOptions options = {});
// The identity matrix.
Tensor eye(int64_t size, TensorOptions options = {});
Tensor eye(int64_t rows, int64_t cols, TensorOptions options = {});

// A number, or nested braces of numbers.
class TensorLiteral {
 public:
  template <Number T>
  TensorLiteral(const T& number) : values_{Scalar(number)} {}
  TensorLiteral(std::initializer_list<TensorLiteral> rows);
  TensorLiteral() : sizes_{0} {}

  const Shape& sizes() const { return sizes_; }
  const std::vector<Scalar>& values() const { return values_; }

 private:
  Shape sizes_;
  std::vector<Scalar> values_;
};

// tensor({{1.5, 2}, {3, 4}}). The default dtype is as for full(), and a wider one gets the numbers unrounded.
Tensor tensor(const TensorLiteral& literal, TensorOptions options = {});

// A copy of `count` row-major elements of `dtype` in host memory, converted if the options name another dtype.
Tensor from_host(const void* elements, DType dtype, size_t count, const Shape& sizes, TensorOptions options = {});

// The same from a span, vector or array.
template <class Range>
Tensor from_span(const Range& elements, const Shape& sizes, TensorOptions options = {}) {
  const std::span all(elements);
  return from_host(all.data(), dtype_of<typename decltype(all)::value_type>(), all.size(), sizes, options);
}

}  // namespace weft
