#pragma once

// NVRTC compiles this file too.

namespace weft {

// A dense (outer, length, inner) tensor, whose middle dimension is cut into chunks.
struct ScanShape {
  long long outer, length, inner, chunk_length, chunks;
};

}  // namespace weft
