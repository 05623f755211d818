#pragma once

#include <complex>
#include <functional>
#include <vector>

#include "weft/core/tensor.h"

namespace weft::testing {

using Complex = std::complex<double>;

// Calls visit with every index of `sizes`, in row-major order.
void for_each_index(const Shape& sizes, const std::function<void(const Shape&)>& visit);

// How a test lays a tensor out in memory.
enum class Arrangement : uint8_t { kContiguous, kTransposed, kChannelsLast, kOffset, kGapped, kExpanded };

// The oracles' tensor: row-major values on the host. It uses none of Weft's kernels.
class Array {
 public:
  explicit Array(const Shape& sizes = {}) : sizes_(sizes), values_(sizes.product()) {}
  Array(const Shape& sizes, const std::function<Complex(const Shape&)>& value_at);
  explicit Array(const Tensor& tensor);

  const Shape& sizes() const { return sizes_; }
  const std::vector<Complex>& values() const { return values_; }

  // The index may have more dimensions, or larger ones, as in broadcasting.
  Complex& operator[](const Shape& index) { return values_[position_of(index)]; }
  Complex operator[](const Shape& index) const { return values_[position_of(index)]; }
  double real(const Shape& index) const { return (*this)[index].real(); }
  int64_t integer(const Shape& index) const { return static_cast<int64_t>(real(index)); }

  Array reshaped(const Shape& sizes) const;

  // kExpanded repeats the first slice, and so changes the values.
  Tensor to_tensor(DType dtype, Device device, Arrangement arrangement = Arrangement::kContiguous) const;

 private:
  size_t position_of(const Shape& index) const;

  Shape sizes_;
  std::vector<Complex> values_;
};

// Empty if the shapes are equal and every value is within tolerance * max(1, the largest finite expected magnitude),
// with NaN and infinities in the same places. Otherwise it describes the first difference.
std::string difference(const Array& actual, const Array& expected, double tolerance);

}  // namespace weft::testing
