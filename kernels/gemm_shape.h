#pragma once

// NVRTC compiles this file too.

namespace weft {

struct GemmShape {
  int rows, cols, inner;
  long long a_leading, b_leading, a_batch_stride, b_batch_stride;
};

}  // namespace weft
