// Running sums. Each chunk starts from the sum of the chunks before it, found from `carries` if there are any.
// A kernel writes either every running sum to `out`, or only each chunk's total to `totals`.

namespace weft {

// One thread per chunk of a column. The carries are the running sums of the totals.
template <class Sum, class In, class Carry, class Out, class Total>
void scan_columns(const ScanShape& s, const In* in, const Carry* carries, Out* out, Total* totals) {
  constexpr int kSlots = 8;
  const int64 task = global_thread(), chunk = task / s.inner % s.chunks, line = task / s.inner / s.chunks;
  if (line >= s.outer) return;
  const int64 first = line * s.length * s.inner + task % s.inner, end = min(s.length, (chunk + 1) * s.chunk_length);
  Sum sum{};
  if constexpr (kIsPresent<Carry>) {
    if (chunk > 0) sum = carries[task - s.inner];
  }
  for (int64 i = chunk * s.chunk_length; i < end; i += kSlots) {
    Sum values[kSlots];
#pragma unroll
    for (int u = 0; u < kSlots; ++u) values[u] = i + u < end ? math::cast<Sum>(in[first + (i + u) * s.inner]) : Sum{};
#pragma unroll
    for (int u = 0; u < kSlots; ++u) {
      sum = sum + values[u];
      if constexpr (kIsPresent<Out>) {
        if (i + u < end) out[first + (i + u) * s.inner] = math::cast<Out>(sum);
      }
    }
  }
  if constexpr (kIsPresent<Total>) totals[task] = sum;
}

// The sum of a row's first `chunk` totals. The block's warps have neighbouring chunks of that row, and share the work.
template <class Sum>
Sum sum_of_earlier(const Sum* totals, int64 chunk) {
  __shared__ Sum parts[kScanWarps];
  const int64 first_of_block = chunk - threadIdx.x / 32;
  Sum sum{};
#pragma unroll 8
  for (int64 i = threadIdx.x; i < first_of_block; i += 32 * kScanWarps) sum = sum + totals[i];
  sum = warp_running_sum(sum);
  if (threadIdx.x % 32 == 31) parts[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = {};
  for (const Sum& part : parts) sum = sum + part;
#pragma unroll
  for (int i = 0; i < kScanWarps - 1; ++i)
    sum = sum + (first_of_block + i < chunk ? totals[first_of_block + i] : Sum{});
  return sum;
}

// One warp per chunk of a row, for inner == 1. The carries are the totals themselves.
template <class Sum, class In, class Carry, class Out, class Total>
void scan_rows(const ScanShape& s, const In* in, const Carry* carries, Out* out, Total* totals) {
  constexpr int kSlots = sizeof(Sum) <= 4 ? 16 : 8;
  const int lane = threadIdx.x % 32;
  const int64 task = global_thread() / 32, chunk = task % s.chunks, line = task / s.chunks;
  if (line >= s.outer) return;
  const int64 start = line * s.length + chunk * s.chunk_length;
  const int64 end = line * s.length + min(s.length, (chunk + 1) * s.chunk_length);
  const int64 steps = (end - start + 32 * kSlots - 1) / (32 * kSlots);
  Sum sum{};
  if constexpr (kIsPresent<Carry>) sum = sum_of_earlier(carries + line * s.chunks, chunk);
  for (int64 step = 0; step < steps; ++step) {
    // Totals are taken from the end, which leaves the start in the cache for the kernel that follows.
    const int64 i = start + (kIsPresent<Out> ? step : steps - 1 - step) * 32 * kSlots + lane;
    Sum values[kSlots];
#pragma unroll
    for (int u = 0; u < kSlots; ++u) values[u] = i + 32 * u < end ? math::cast<Sum>(in[i + 32 * u]) : Sum{};
#pragma unroll
    for (int u = 0; u < kSlots; ++u) {
      if constexpr (kIsPresent<Out>) {
        const Sum running = warp_running_sum(values[u]);
        if (i + 32 * u < end) out[i + 32 * u] = math::cast<Out>(sum + running);
        sum = sum + shuffle_words(running, [](unsigned word) { return __shfl_sync(~0U, word, 31); });
      } else {
        sum = sum + values[u];
      }
    }
  }
  if constexpr (kIsPresent<Total>) {
    sum = warp_running_sum(sum);
    if (lane == 31) totals[task] = sum;
  }
}

}  // namespace weft
