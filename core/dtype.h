#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/format.h"
#include "weft/core/half.h"

namespace weft {

// Element types, in the order in which they promote.
enum class DType : uint8_t {
  kBool,
  kUInt8,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};
using enum DType;

// In the enum's order.
inline constexpr std::array kAllDTypes = {kBool,     kUInt8,   kInt32,   kInt64,     kFloat16,
                                          kBFloat16, kFloat32, kFloat64, kComplex64, kComplex128};

// Bytes per element.
inline constexpr std::array<int, kAllDTypes.size()> kItemSizes = {1, 1, 4, 8, 2, 2, 4, 8, 8, 16};
constexpr int itemsize(DType dtype) { return kItemSizes[static_cast<size_t>(dtype)]; }

// Kinds of dtype. Bool is not an integer, and complex types are not floating.
constexpr bool is_integer(DType dtype) { return dtype >= kUInt8 && dtype <= kInt64; }
constexpr bool is_half(DType dtype) { return dtype == kFloat16 || dtype == kBFloat16; }
constexpr bool is_floating(DType dtype) { return dtype >= kFloat16 && dtype <= kFloat64; }
constexpr bool is_complex(DType dtype) { return dtype >= kComplex64; }
// Floating or complex: the types that can have a gradient.
constexpr bool is_inexact(DType dtype) { return dtype >= kFloat16; }

// The type of a complex type's parts; any other type itself.
constexpr DType real_type(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == kComplex64 ? kFloat32 : kFloat64;
}

// The smallest type that holds both, by PyTorch's rules.
constexpr DType promote_types(DType a, DType b) {
  if (a == b) return a;
  const DType low = a < b ? a : b, high = a < b ? b : a;
  if (is_half(low) && is_half(high)) return kFloat32;
  return low == kFloat64 && high == kComplex64 ? kComplex128 : high;
}

// PyTorch's name, such as "float32".
std::string_view name(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

// Calls visitor(std::type_identity<T>()) with the C++ type T of `dtype`.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case kBool: return visitor(std::type_identity<bool>());
    case kUInt8: return visitor(std::type_identity<uint8_t>());
    case kInt32: return visitor(std::type_identity<int32_t>());
    case kInt64: return visitor(std::type_identity<int64_t>());
    case kFloat16: return visitor(std::type_identity<Float16>());
    case kBFloat16: return visitor(std::type_identity<BFloat16>());
    case kFloat32: return visitor(std::type_identity<float>());
    case kFloat64: return visitor(std::type_identity<double>());
    case kComplex64: return visitor(std::type_identity<std::complex<float>>());
    default: return visitor(std::type_identity<std::complex<double>>());
  }
}

// The dtype of the C++ type T.
template <class T>
consteval DType dtype_of() {
  for (const DType dtype : kAllDTypes) {
    if (visit_dtype(dtype, []<class U>(std::type_identity<U>) { return std::is_same_v<std::remove_cv_t<T>, U>; })) {
      return dtype;
    }
  }
  std::unreachable();  // Not a constant expression, so another T does not compile.
}

}  // namespace weft

template <>
struct std::formatter<weft::DType> : weft::StreamFormatter {};
