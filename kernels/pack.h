#pragma once

// NVRTC compiles this file too.

namespace weft {

// N elements that move in aligned accesses of up to 16 bytes.
template <class T, int N>
struct alignas(sizeof(T) * N % 16 == 0 ? 16 : (sizeof(T) * N & -(sizeof(T) * N))) Pack {
  T lanes[N];
};

}  // namespace weft
