#pragma once

// NVRTC compiles this file too.

namespace weft {

// A mask is searched in chunks of this many elements.
inline constexpr int kMaskChunk = 1024;

// A row-major mask.
struct MaskShape {
  static constexpr int kMostDims = 16;

  long long length, rank, sizes[kMostDims];

  // Writes the `rank` coordinates of the element at a flat position.
  template <class Coordinate>
  void locate(unsigned long long position, Coordinate* coordinates) const {
    for (auto dim = rank - 1; dim > 0; position /= sizes[dim--]) coordinates[dim] = position % sizes[dim];
    coordinates[0] = position;
  }
};

}  // namespace weft
