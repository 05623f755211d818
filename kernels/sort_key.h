#pragma once

// NVRTC compiles this file too.

namespace weft {

// Turns an element's bits into an unsigned key that orders as the element does, with NaN largest and -0 equal to 0.
struct SortOrder {
  // 0 for unsigned types.
  unsigned long long sign_bit;
  // 0 for integer types.
  unsigned long long infinity_bits;
  // All ones for a descending order.
  unsigned long long reversal;

  template <class Bits>
  Bits key(Bits bits) const {
    const auto sign = static_cast<Bits>(sign_bit), magnitude = static_cast<Bits>(bits & ~sign);
    auto key = static_cast<Bits>(bits ^ sign);
    if (infinity_bits != 0) {
      key = static_cast<Bits>((bits & sign) != 0 ? sign - magnitude : sign + magnitude);
      if (magnitude > static_cast<Bits>(infinity_bits)) key = static_cast<Bits>(~Bits{0});
    }
    return static_cast<Bits>(key ^ reversal);
  }
};

// Dense rows, each cut into `tiles`.
struct SortShape {
  SortOrder order;
  long long rows, length, tiles;
  // The lowest bit of the digit that a radix pass sorts by.
  long long shift;
  // How many elements a selection keeps of each tile.
  long long kept;
};

}  // namespace weft
