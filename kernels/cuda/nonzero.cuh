// The places of a mask's true elements. One warp takes each chunk.

namespace weft {

// Bit u is element 32 u + lane of the warp's chunk.
inline unsigned lane_elements(const MaskShape& s, const bool* mask, int64 chunk) {
  const int64 first = chunk * kMaskChunk + threadIdx.x % 32;
  unsigned bits = 0;
#pragma unroll
  for (int u = 0; u < kMaskChunk / 32; ++u) bits |= first + 32 * u < s.length && mask[first + 32 * u] ? 1U << u : 0;
  return bits;
}

inline void count_true(const MaskShape& s, const bool* mask, int64* counts) {
  const int64 chunk = global_thread() / 32;
  if (chunk * kMaskChunk >= s.length) return;
  const int count = warp_running_sum(__popc(lane_elements(s, mask, chunk)));
  if (threadIdx.x % 32 == 31) counts[chunk] = count;
}

// `ends` holds the running sums of the counts.
inline void list_true(const MaskShape& s, const bool* mask, const int64* ends, int64* coordinates) {
  const int64 chunk = global_thread() / 32;
  if (chunk * kMaskChunk >= s.length) return;
  const unsigned mine = lane_elements(s, mask, chunk);
  int64 row = chunk == 0 ? 0 : ends[chunk - 1];
  for (int u = 0; u < kMaskChunk / 32; ++u) {
    const bool is_true = (mine >> u & 1) != 0;
    const unsigned found = __ballot_sync(~0U, is_true);
    if (is_true)
      s.locate(chunk * kMaskChunk + 32 * u + threadIdx.x % 32,
               coordinates + (row + __popc(found & lanes_below())) * s.rank);
    row += __popc(found);
  }
}

}  // namespace weft
