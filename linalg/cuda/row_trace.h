#pragma once

// NVRTC compiles this file too.

namespace weft {

struct RowTrace {
  long long matrices;
  int rows, swaps;
  bool inverse;
};

}  // namespace weft
