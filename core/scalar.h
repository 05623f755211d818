#pragma once

#include <complex>
#include <concepts>
#include <cstdint>

#include "weft/core/dtype.h"
#include "weft/core/format.h"

namespace weft {

// One number, held without rounding as a bool, an int64, a float64 or a complex128.
class Scalar {
 public:
  // Any C++ number converts implicitly. The default is the integer 0.
  constexpr Scalar() = default;
  template <std::integral T>
  constexpr Scalar(T value)
      : dtype_(std::same_as<T, bool> ? kBool : kInt64),
        integer_(static_cast<int64_t>(value)),
        real_(static_cast<double>(value)) {}
  template <std::floating_point T>
  constexpr Scalar(T value) : dtype_(kFloat64), real_(static_cast<double>(value)) {}
  template <class T>
  constexpr Scalar(std::complex<T> value) : dtype_(kComplex128), real_(value.real()), imag_(value.imag()) {}
  Scalar(Float16 value) : Scalar(static_cast<float>(value)) {}
  Scalar(BFloat16 value) : Scalar(static_cast<float>(value)) {}

  // kBool, kInt64, kFloat64 or kComplex128.
  constexpr DType dtype() const { return dtype_; }

  // The value as a T, converted as static_cast would. A real T drops the imaginary part.
  template <class T>
  constexpr T to() const {
    if constexpr (std::same_as<T, bool>) {
      return real_ != 0 || imag_ != 0;
    } else if constexpr (std::integral<T>) {
      return static_cast<T>(is_inexact(dtype_) ? static_cast<int64_t>(real_) : integer_);
    } else if constexpr (requires { typename T::value_type; }) {
      return T(static_cast<typename T::value_type>(real_), static_cast<typename T::value_type>(imag_));
    } else if constexpr (std::floating_point<T>) {
      return static_cast<T>(real_);
    } else {
      return T(static_cast<float>(real_));
    }
  }

  // Whether `dtype` holds the value without overflow or a lost imaginary part. Rounding is allowed.
  bool fits(DType dtype) const;

  // Conversions from and to one element in host memory.
  static Scalar read(DType dtype, const void* element);
  void write(DType dtype, void* element) const;

  friend bool operator==(const Scalar&, const Scalar&) = default;

 private:
  DType dtype_ = kInt64;
  int64_t integer_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

// A C++ type that converts to Scalar.
template <class T>
concept Number = std::convertible_to<T, Scalar>;

std::ostream& operator<<(std::ostream& out, const Scalar& scalar);

}  // namespace weft

template <>
struct std::formatter<weft::Scalar> : weft::StreamFormatter {};
