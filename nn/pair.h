#pragma once

#include <cstdint>
#include <ostream>

namespace weft::nn {

// A size along an image's height and width. One number stands for both.
struct Pair {
  constexpr Pair(int64_t both) : h(both), w(both) {}
  constexpr Pair(int64_t h, int64_t w) : h(h), w(w) {}

  // Whether both are from `least` up to 2^20.
  constexpr bool is_at_least(int64_t least) const { return h >= least && w >= least && h <= 1 << 20 && w <= 1 << 20; }

  friend std::ostream& operator<<(std::ostream& out, Pair pair) {
    return out << '(' << pair.h << ", " << pair.w << ')';
  }

  int64_t h, w;
};

}  // namespace weft::nn
