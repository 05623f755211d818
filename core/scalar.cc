#include "weft/core/scalar.h"

#include <cstring>
#include <ostream>
#include <utility>

namespace weft {

bool Scalar::fits(DType dtype) const {
  if (dtype == kBool || is_complex(dtype)) return true;
  if (imag_ != 0) return false;
  if (is_floating(dtype)) return true;
  if (is_inexact(dtype_) && !(real_ >= -0x1p63 && real_ < 0x1p63)) return false;
  const auto value = to<int64_t>();
  return dtype == kInt64 || (dtype == kInt32 ? std::in_range<int32_t>(value) : std::in_range<uint8_t>(value));
}

Scalar Scalar::read(DType dtype, const void* element) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    T value;
    std::memcpy(&value, element, sizeof value);
    return Scalar(value);
  });
}

void Scalar::write(DType dtype, void* element) const {
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    const T value = to<T>();
    std::memcpy(element, &value, sizeof value);
  });
}

std::ostream& operator<<(std::ostream& out, const Scalar& scalar) {
  switch (scalar.dtype()) {
    case kBool: return out << (scalar.to<bool>() ? "true" : "false");
    case kInt64: return out << scalar.to<int64_t>();
    case kFloat64: return out << scalar.to<double>();
    default: {
      const auto value = scalar.to<std::complex<double>>();
      return out << value.real() << (std::signbit(value.imag()) ? "-" : "+") << std::abs(value.imag()) << 'i';
    }
  }
}

}  // namespace weft
