#pragma once

// NVRTC compiles this file too.

namespace weft {

// Number `counter` of the SplitMix64 sequence (Steele, Lea and Flood, 2014).
constexpr unsigned long long splitmix64(unsigned long long counter) {
  unsigned long long bits = (counter + 1) * 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31);
}

}  // namespace weft
