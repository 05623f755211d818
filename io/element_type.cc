#include "weft/io/element_type.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace weft::io {
namespace {

template <class From, class To>
bool widen(const void* from, void* to, int64_t count) {
  std::copy_n(static_cast<const From*>(from), count, static_cast<To*>(to));
  return true;
}

bool from_uint64(const void* from, void* to, int64_t count) {
  return widen<int64_t, int64_t>(from, to, count) &&
         std::none_of(static_cast<int64_t*>(to), static_cast<int64_t*>(to) + count, [](int64_t x) { return x < 0; });
}

template <int kParts>
bool from_long_double(const void* from, void* to, int64_t count) {
  const auto* wide = static_cast<const long double*>(from);
  return widen<long double, double>(from, to, kParts * count) &&
         std::equal(wide, wide + kParts * count, static_cast<double*>(to),
                    [](long double given, double held) { return given == held || std::isnan(given); });
}

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

float finite_float8(int byte, int fraction_bits, int bias) {
  const int exponent = (byte & 0x7f) >> fraction_bits, one = 1 << fraction_bits;
  const int significand = byte % one + (exponent > 0 ? one : 0);
  const float magnitude = std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - fraction_bits);
  return byte < 0x80 ? magnitude : -magnitude;
}

float e4m3(int byte) { return (byte & 0x7f) == 0x7f ? kNan : finite_float8(byte, 3, 7); }
float e5m2(int byte) { return std::bit_cast<Float16>(static_cast<uint16_t>(byte << 8)); }
float e4m3_fnuz(int byte) { return byte == 0x80 ? kNan : finite_float8(byte, 3, 8); }
float e5m2_fnuz(int byte) { return byte == 0x80 ? kNan : finite_float8(byte, 2, 16); }
float e8m0(int byte) { return byte == 0xff ? kNan : std::ldexp(1.0F, byte - 127); }

template <float (*kValue)(int)>
bool from_float8(const void* from, void* to, int64_t count) {
  std::array<BFloat16, 256> values;
  for (int byte = 0; byte < 256; ++byte) values[byte] = BFloat16(kValue(byte));
  const auto* bytes = static_cast<const uint8_t*>(from);
  std::transform(bytes, bytes + count, static_cast<BFloat16*>(to), [&](uint8_t byte) { return values[byte]; });
  return true;
}

// Weft's own types come first, in the order of DType.
constexpr ElementType kTypes[] = {
    // Any byte but 0 is true, while a bool in memory must be 0 or 1.
    {"BOOL", "b1", 1, kBool, widen<uint8_t, bool>},
    {"U8", "u1", 1, kUInt8},
    {"I32", "i4", 4, kInt32},
    {"I64", "i8", 8, kInt64},
    {"F16", "f2", 2, kFloat16},
    {"BF16", "", 2, kBFloat16},
    {"F32", "f4", 4, kFloat32},
    {"F64", "f8", 8, kFloat64},
    {"C64", "c8", 8, kComplex64},
    {"", "c16", 16, kComplex128},

    {"I8", "i1", 1, kInt32, widen<int8_t, int32_t>},
    {"I16", "i2", 2, kInt32, widen<int16_t, int32_t>},
    {"U16", "u2", 2, kInt32, widen<uint16_t, int32_t>},
    {"U32", "u4", 4, kInt64, widen<uint32_t, int64_t>},
    {"U64", "u8", 8, kInt64, from_uint64},
    {"F8_E4M3", "", 1, kBFloat16, from_float8<e4m3>},
    {"F8_E5M2", "", 1, kBFloat16, from_float8<e5m2>},
    {"F8_E4M3FNUZ", "", 1, kBFloat16, from_float8<e4m3_fnuz>},
    {"F8_E5M2FNUZ", "", 1, kBFloat16, from_float8<e5m2_fnuz>},
    {"F8_E8M0", "", 1, kBFloat16, from_float8<e8m0>},
    {"", "f16", 16, kFloat64, from_long_double<1>},
    {"", "c32", 32, kComplex128, from_long_double<2>},
};

static_assert(std::ranges::all_of(kAllDTypes,
                                  [](DType dtype) { return kTypes[static_cast<int>(dtype)].dtype == dtype; }));

}  // namespace

const ElementType* find_element_type(std::string_view ElementType::* format, std::string_view name) {
  const ElementType* found = std::ranges::find(kTypes, name, format);
  return name.empty() || found == std::end(kTypes) ? nullptr : found;
}

const ElementType& element_type_of(DType dtype) { return kTypes[static_cast<int>(dtype)]; }

}  // namespace weft::io
