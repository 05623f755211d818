#pragma once

// NVRTC compiles this file too.

namespace weft {

// In a block. A row that is cut at all has a multiple of this many chunks, of which the last few may be empty.
inline constexpr int kScanWarps = 8;

// A dense (outer, length, inner) tensor, whose middle dimension is cut into chunks.
struct ScanShape {
  long long outer, length, inner, chunk_length, chunks;
};

}  // namespace weft
