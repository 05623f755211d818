// Right-looking LU of larger matrices, in place: factor a panel of kWidth columns, and then update all the others.
// `moves` has 2 * kWidth rows of the panel for each matrix: where each of the top rows came from, then where each went.

namespace weft {

// One block per matrix, with kRows rows of the panel in each thread's registers.
template <int kWidth, int kRows, int kThreads, class T>
void factor_panel(const PanelShape& shape, const T*, const int*, const int*, T* lu, int* pivots, int* info,
                  int* moves) {
  constexpr int kWarps = kThreads / 32;
  __shared__ Pack<T, kWidth> best_rows[2][kWarps];
  __shared__ T best_values[2][32];
  __shared__ int best_places[2][32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, height = shape.n - shape.start;
  T* panel = lu + (int64{blockIdx.x} * shape.n + shape.start) * shape.n + shape.start;

  T a[kRows][kWidth] = {};
  int place[kRows], first_zero = shape.start == 0 ? 0 : info[blockIdx.x];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    place[i] = i * kThreads + threadIdx.x;
#pragma unroll
    for (int j = 0; j < kWidth; ++j) {
      if (place[i] < height && j < shape.width) a[i][j] = panel[j * shape.n + place[i]];
    }
  }

#pragma unroll
  for (int step = 0; step < kWidth; ++step) {
    if (step >= shape.width) break;
    // Each warp offers its best row, so that one barrier is enough.
    Candidate<T> offer;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      if (place[i] >= step && place[i] < height) offer.consider(a[i][step], place[i]);
    }
    if (lane == max(best_lane<32>(offer), 0)) {
      best_values[step % 2][warp] = offer.value;
      best_places[step % 2][warp] = offer.place;
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
#pragma unroll
        for (int j = step; j < kWidth; ++j) {
          if (place[i] == offer.place) best_rows[step % 2][warp].lanes[j] = a[i][j];
        }
      }
    }
    __syncthreads();
    const int winner = best_lane<32>(
        lane < kWarps ? Candidate<T>{best_values[step % 2][lane], best_places[step % 2][lane]} : Candidate<T>());
    const T* upper = best_rows[step % 2][winner].lanes;
    const int pivot = best_places[step % 2][winner];
    const bool is_zero = upper[step] == T{};
    if (first_zero == 0 && is_zero) first_zero = shape.start + step + 1;
    if (threadIdx.x == 0) pivots[int64{blockIdx.x} * shape.n + shape.start + step] = shape.start + pivot + 1;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      place[i] = after_swap(place[i], step, pivot);
      if (place[i] <= step || place[i] >= height) continue;
      if (!is_zero) a[i][step] = a[i][step] / upper[step];
#pragma unroll
      for (int j = step + 1; j < kWidth; ++j) a[i][j] = less_product(a[i][j], a[i][step], upper[j]);
    }
  }

  moves += int64{blockIdx.x} * 2 * kWidth;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const int origin = i * kThreads + threadIdx.x;
    if (place[i] < kWidth) moves[place[i]] = origin;
    if (origin < kWidth) moves[kWidth + origin] = place[i];
#pragma unroll
    for (int j = 0; j < kWidth; ++j) {
      if (place[i] < height && j < shape.width) panel[j * shape.n + place[i]] = a[i][j];
    }
  }
  if (threadIdx.x == 0) info[blockIdx.x] = first_zero;
}

// One block per kTile columns of a matrix. All swap their rows. Those right of the panel then solve for their part of
// U, and subtract its product with the panel from the rows below.
template <int kWidth, int kTile, int kThreads, class T>
void apply_panel(const PanelShape& shape, const T*, const int* moves, T* lu) {
  constexpr int kWarps = kThreads / 32, kEach = kTile / kWarps, kRows = sizeof(T) * kWidth <= 128 ? 2 : 1, kBatch = 4;
  __shared__ Pack<T, kWidth> upper[kTile];
  const int n = shape.n, tiles = (n + kTile - 1) / kTile, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int64 matrix = blockIdx.x / tiles;
  // The tiles with the most work start first.
  const int first = (tiles - 1 - blockIdx.x % tiles) * kTile, end = min(first + kTile, n),
            right = shape.start + shape.width;
  T* rows = lu + matrix * n * n + shape.start;
  const T* panel = rows + int64{shape.start} * n;
  moves += matrix * 2 * kWidth;

  const bool is_row = lane < shape.width;
  const int from = is_row ? moves[lane] : 0, to = is_row ? moves[kWidth + lane] : 0;
  const auto is_wanted = [&](int column) {
    return is_row && column < end && (column < shape.start || column >= right);
  };
  T top[kEach] = {}, displaced[kEach] = {};
#pragma unroll
  for (int c = 0; c < kEach; ++c) {
    const int64 column = first + c * kWarps + warp;
    if (is_wanted(column)) top[c] = rows[column * n + from], displaced[c] = rows[column * n + lane];
  }
  __syncwarp();
  if (end > right) {
#pragma unroll 8
    for (int step = 0; step < kWidth; ++step) {
      const bool is_below = is_row && lane > step;
      const T lower = is_below ? panel[step * n + lane] : T{};
#pragma unroll
      for (int c = 0; c < kEach; ++c) {
        const T known = shuffle(top[c], step);
        if (is_below && first + c * kWarps + warp >= right) top[c] = less_product(top[c], lower, known);
      }
    }
  }
#pragma unroll
  for (int c = 0; c < kEach; ++c) {
    const int64 column = first + c * kWarps + warp;
    if (lane < kWidth) upper[c * kWarps + warp].lanes[lane] = top[c];
    if (!is_wanted(column)) continue;
    rows[column * n + lane] = top[c];
    if (to >= shape.width) rows[column * n + to] = displaced[c];
  }
  if (end <= right) return;
  __syncthreads();

  const int height = n - shape.start;
  for (int base = kWidth + threadIdx.x; base < height; base += kRows * kThreads) {
    T lower[kRows][kWidth];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int k = 0; k < kWidth; ++k) lower[i][k] = panel[k * n + min(base + i * kThreads, height - 1)];
    }
    for (int64 column = max(first, right); column < end; column += kBatch) {
      T sums[kBatch][kRows];
      const auto each = [&](auto visit) {
#pragma unroll
        for (int c = 0; c < kBatch; ++c) {
#pragma unroll
          for (int i = 0; i < kRows; ++i) {
            if (column + c < end && base + i * kThreads < height)
              visit(sums[c][i], rows[(column + c) * n + base + i * kThreads]);
          }
        }
      };
      each([](T& sum, const T& element) { sum = element; });
#pragma unroll
      for (int c = 0; c < kBatch; ++c) {
        const Pack<T, kWidth> known = upper[column - first + c];
#pragma unroll
        for (int k = 0; k < kWidth; ++k) {
#pragma unroll
          for (int i = 0; i < kRows; ++i) sums[c][i] = less_product(sums[c][i], lower[i][k], known.lanes[k]);
        }
      }
      each([](const T& sum, T& element) { element = sum; });
    }
  }
}

}  // namespace weft
