// Float32 products with too few tiles of a library's size to fill a GPU. A block makes one 32 x 32 tile, and its warps
// each take a share of the inner dimension, so they run without barriers until their sums are added at the end.

namespace weft {

constexpr int kTile = 32, kDepth = 16;
using Four = Pack<float, 4>;

// One warp's window on an operand: kTile of its rows or columns by kDepth inner positions, kept in shared memory as
// it lies in global memory. Each thread multiplies kMine of the kTile.
template <bool kInnerIsContiguous, bool kPacked, int kMine>
struct Panel {
  static constexpr int kRun = kInnerIsContiguous ? kDepth : kTile, kPitch = kInnerIsContiguous ? kDepth + 4 : kTile;
  static constexpr int kFloats = kTile * kDepth / kRun * kPitch, kFetches = kTile * kDepth / 4 / 32;

  const float* tile;
  int64 leading;
  int tile_extent, inner;
  float* shared;
  Four fetched[kFetches];

  static int line(int fetch) { return (fetch * 32 + threadIdx.x % 32) / (kRun / 4); }
  static int along() { return threadIdx.x % (kRun / 4) * 4; }
  // Interleaved where that avoids bank conflicts, and in fours where that allows wide reads.
  static int position(int group, int i) { return kInnerIsContiguous ? i * (kTile / kMine) + group : group * kMine + i; }

  void fetch(int start) {
    const int lines = kInnerIsContiguous ? tile_extent : inner - start,
              run = kInnerIsContiguous ? inner - start : tile_extent;
#pragma unroll
    for (int i = 0; i < kFetches; ++i) {
      const float* from = tile + (kInnerIsContiguous ? start : start * leading) + line(i) * leading + along();
      fetched[i] = {};
      if (kPacked && line(i) < lines && along() < run) fetched[i] = *reinterpret_cast<const Four*>(from);
#pragma unroll
      for (int l = 0; l < 4; ++l) {
        if (!kPacked && line(i) < lines && along() + l < run) fetched[i].lanes[l] = from[l];
      }
    }
  }

  void publish() {
#pragma unroll
    for (int i = 0; i < kFetches; ++i) *reinterpret_cast<Four*>(shared + line(i) * kPitch + along()) = fetched[i];
  }

  // This thread's values at four inner positions.
  void read(float (&values)[kMine][4], int group, int depth) const {
#pragma unroll
    for (int i = 0; i < kMine; ++i) {
      const int at = kInnerIsContiguous ? position(group, i) * kPitch + depth
                                        : (depth + i % 4) * kPitch + position(group, i / 4 * 4);
      const Four four = *reinterpret_cast<const Four*>(shared + at);
#pragma unroll
      for (int l = 0; l < 4; ++l) (kInnerIsContiguous ? values[i][l] : values[i / 4 * 4 + l][i % 4]) = four.lanes[l];
    }
  }
};

template <int kWarps, bool kAByRows, bool kBByColumns, bool kAPacked, bool kBPacked, bool kRelu, class Bias>
void small_gemm(const GemmShape& s, const float* a, const float* b, const Bias* bias, float* out) {
  using Left = Panel<kAByRows, kAPacked, 4>;
  using Right = Panel<kBByColumns, kBPacked, 8>;
  constexpr int kSumPitch = kTile + 1, kPanelFloats = Left::kFloats + Right::kFloats;
  __shared__ alignas(16) float memory[kWarps][kPanelFloats > kTile * kSumPitch ? kPanelFloats : kTile * kSumPitch];

  const unsigned across = (s.cols + kTile - 1) / kTile, down = (s.rows + kTile - 1) / kTile;
  const int first_col = blockIdx.x % across * kTile, first_row = blockIdx.x / across % down * kTile,
            batch = blockIdx.x / across / down;
  const int warp = threadIdx.x / 32, row_group = threadIdx.x % 32 / 4, col_group = threadIdx.x % 4;
  Left left{a + batch * s.a_batch_stride + first_row * (kAByRows ? s.a_leading : 1), s.a_leading, s.rows - first_row,
            s.inner, memory[warp]};
  Right right{b + batch * s.b_batch_stride + first_col * (kBByColumns ? s.b_leading : 1), s.b_leading,
              s.cols - first_col, s.inner, memory[warp] + Left::kFloats};

  admit_next_kernel();
  float sums[4][8] = {};
  left.fetch(warp * kDepth);
  right.fetch(warp * kDepth);
  for (int start = warp * kDepth; start < s.inner; start += kWarps * kDepth) {
    left.publish();
    right.publish();
    __syncwarp();
    left.fetch(start + kWarps * kDepth);
    right.fetch(start + kWarps * kDepth);
#pragma unroll
    for (int depth = 0; depth < kDepth; depth += 4) {
      float x[4][4], y[8][4];
      left.read(x, row_group, depth);
      right.read(y, col_group, depth);
#pragma unroll
      for (int n = 0; n < 4 * 4 * 8; ++n)
        sums[n / 8 % 4][n % 8] = fmaf(x[n / 8 % 4][n / 32], y[n % 8][n / 32], sums[n / 8 % 4][n % 8]);
    }
    __syncwarp();
  }

#pragma unroll
  for (int n = 0; n < 4 * 8; ++n)
    memory[warp][Left::position(row_group, n / 8) * kSumPitch + Right::position(col_group, n % 8)] = sums[n / 8][n % 8];
  const int col = threadIdx.x % 32;
  float offset = 0;
  if constexpr (kIsPresent<Bias>) offset = first_col + col < s.cols ? bias[first_col + col] : 0;
  __syncthreads();
#pragma unroll
  for (int step = 0; step < kTile / kWarps; ++step) {
    const int row = step * kWarps + warp;
    float total = offset;
#pragma unroll
    for (const auto& of_warp : memory) total += of_warp[row * kSumPitch + col];
    if (first_row + row < s.rows && first_col + col < s.cols) {
      out[(int64{batch} * s.rows + first_row + row) * s.cols + first_col + col] =
          kRelu ? math::maximum(total, 0.F) : total;
    }
  }
}

}  // namespace weft
