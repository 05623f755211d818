#pragma once

// The two 16-bit float formats. They only store: arithmetic converts to float. NVRTC compiles this file too, so it
// includes nothing, and the host's conversions avoid branches so that loops over them vectorize.

namespace weft {

// float's range, with 8 bits of precision. Conversion rounds to the nearest, and ties to even.
struct BFloat16 {
  BFloat16() = default;

  explicit BFloat16(float value) {
#ifdef __CUDACC_RTC__
    unsigned pair;  // The paired conversion runs on a faster unit than the single one.
    asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(value));
    bits = static_cast<unsigned short>(pair);
#else
    const auto wide = __builtin_bit_cast(unsigned, value);
    const unsigned nearest_even = (wide + 0x7fffU + ((wide >> 16) & 1U)) >> 16;
    bits = static_cast<unsigned short>(value != value ? 0x7fc0U : nearest_even);
#endif
  }

  operator float() const {
#ifdef __CUDACC_RTC__
    return __uint_as_float(static_cast<unsigned>(bits) << 16);
#else
    return __builtin_bit_cast(float, static_cast<unsigned>(bits) << 16);
#endif
  }

  unsigned short bits;
};

// IEEE binary16: 11 bits of precision, and finite up to 65,504. It rounds in the same way.
struct Float16 {
  Float16() = default;

  explicit Float16(float value) {
#ifdef __CUDACC_RTC__
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(value));
    bits = static_cast<unsigned short>(pair);
#else
    const auto wide = __builtin_bit_cast(unsigned, value);
    const unsigned magnitude = wide & 0x7fffffffU;
    const unsigned normal = (magnitude - kRebias + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    // Floats near 0.5 are spaced like subnormal halves, so the adder does the rounding.
    const unsigned subnormal = __builtin_bit_cast(unsigned, __builtin_bit_cast(float, magnitude) + 0.5F) & 0x7ffU;
    const unsigned finite = magnitude < 0x38800000U ? subnormal : normal;
    const unsigned special = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    bits = static_cast<unsigned short>(((wide >> 16) & 0x8000U) | (magnitude >= 0x47800000U ? special : finite));
#endif
  }

  operator float() const {
#ifdef __CUDACC_RTC__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const unsigned magnitude = bits & 0x7fffU;
    const unsigned normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 2 * kRebias : kRebias);
    const auto subnormal = __builtin_bit_cast(unsigned, static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    return __builtin_bit_cast(float, ((bits & 0x8000U) << 16) | (magnitude < 0x400U ? subnormal : normal));
#endif
  }

  // The difference between the two formats' exponent biases, in float's exponent field.
  static constexpr unsigned kRebias = (127U - 15U) << 23;

  unsigned short bits;
};

}  // namespace weft
