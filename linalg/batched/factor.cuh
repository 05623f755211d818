namespace weft {

// A zero pivot leaves the values alone.
template <class T, int kCount>
void divide_by_pivot(T (&values)[kCount], T pivot) {
  if constexpr (kCount > 1 && requires { fabs(pivot); }) {
    // Dividing is slow, and every other warp waits for it. One correction makes an exact quotient exact again.
    if (fabs(pivot) > T(1e-15) && fabs(pivot) < T(1e15)) {
      const T reciprocal = 1 / pivot;
#pragma unroll
      for (T& value : values) {
        const T estimate = value * reciprocal;
        value = less_product(estimate, -reciprocal, less_product(value, estimate, pivot));
      }
      return;
    }
  }
  if (pivot == T{}) return;
#pragma unroll
  for (T& value : values) value = value / pivot;
}

// LU of matrices that fit in registers. A group of lanes spans the rows, with lane l holding rows l, l + kGroup...
// With kWarps = 1, a group has a whole matrix. Otherwise a block has, and its warps take the columns in turn: the
// one that owns a step's column finds the pivot, and passes the multipliers to the others.
template <int N, int kGroup, int kWarps, int kVector, class T>
void factor_in_registers(const FactorShape& shape, const T* input, T* lu, int* pivots, int* info) {
  constexpr int kRows = (N + kGroup - 1) / kGroup, kColumns = (N + kWarps - 1) / kWarps;
  static_assert(kWarps > 1 || kRows == 1);
  const int lane = threadIdx.x % kGroup, warp = kWarps == 1 ? 0 : threadIdx.x / 32;
  const int64 wanted = global_thread() / (kGroup * kWarps);
  // Spare groups repeat the last matrix, because their warp's shuffles need them.
  const int64 matrix = min(wanted, shape.count - 1);

  T a[kRows][kColumns] = {};
  int place[kRows], swapped_with[kRows] = {}, first_zero = 0;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    place[i] = i * kGroup + lane;
    const T* row = input + matrix * shape.input.matrix + place[i] * shape.input.row;
#pragma unroll
    for (int j = 0; j < kColumns; j += kVector) {
      if (place[i] >= N || j * kWarps + warp >= N) continue;
      const auto pack = *reinterpret_cast<const Pack<T, kVector>*>(row + (j * kWarps + warp) *
                                                                             (kVector > 1 ? 1 : shape.input.column));
#pragma unroll
      for (int v = 0; v < kVector; ++v) a[i][j + v] = pack.lanes[v];
    }
  }

#pragma unroll
  for (int j = 0; j < kColumns; ++j) {
#pragma unroll 1
    for (int owner = 0; owner < kWarps && j * kWarps + owner < N; ++owner) {
      const int step = j * kWarps + owner;
      // The lane that holds the pivot's row, and which of its rows that is.
      int source = 0, source_row = 0;
      Candidate<T> pivot;
      T multipliers[kRows];
      if (warp == owner) {
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          if (place[i] >= step && place[i] < N) pivot.consider(a[i][j], place[i]);
        }
        source = best_lane<kGroup>(pivot);
        pivot = {shuffle(pivot.value, source, kGroup), shuffle(pivot.place, source, kGroup)};
#pragma unroll
        for (int i = 0; i < kRows; ++i) multipliers[i] = a[i][j];
        divide_by_pivot(multipliers, pivot.value);
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          if (place[i] >= step && place[i] < N && place[i] != pivot.place) a[i][j] = multipliers[i];
        }
      }
      if constexpr (kWarps > 1) {
        // Two buffers, so that the next owner need not wait for this step's readers.
        __shared__ T shared_multipliers[2][kRows][32], shared_value[2];
        __shared__ int shared_place[2];
        if (warp == owner) {
#pragma unroll
          for (int i = 0; i < kRows; ++i) shared_multipliers[step % 2][i][lane] = multipliers[i];
          if (lane == 0) shared_value[step % 2] = pivot.value, shared_place[step % 2] = pivot.place;
        }
        __syncthreads();
        pivot = {shared_value[step % 2], shared_place[step % 2]};
        int holder = 0;
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          multipliers[i] = shared_multipliers[step % 2][i][lane];
          if (place[i] == pivot.place) holder = i * 32 + lane;
        }
        holder = __reduce_max_sync(~0U, holder);
        source = holder % 32, source_row = holder / 32;
      }
      if (first_zero == 0 && pivot.value == T{}) first_zero = step + 1;
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        place[i] = after_swap(place[i], step, pivot.place);
        if (i * kGroup + lane == step) swapped_with[i] = pivot.place + 1;
      }
      // Registers cannot be indexed. Selecting the pivot's row costs an instruction per word, so wide types have a
      // copy of the update for each row instead.
      constexpr int kCopies = sizeof(T) > 4 ? kRows : 1;
#pragma unroll
      for (int row = 0; row < kCopies; ++row) {
        if (kCopies > 1 && row != source_row) continue;
#pragma unroll
        for (int later = kWarps == 1 ? j + 1 : j; later < kColumns; ++later) {
          if (later == j && warp <= owner) continue;
          T upper = a[row][later];
#pragma unroll
          for (int i = kCopies; i < kRows; ++i) upper = i == source_row ? a[i][later] : upper;
          upper = shuffle(upper, source, kGroup);
#pragma unroll
          for (int i = 0; i < kRows; ++i) {
            if (place[i] > step) a[i][later] = less_product(a[i][later], multipliers[i], upper);
          }
        }
      }
    }
  }

  if (wanted != matrix) return;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    if (place[i] >= N) continue;
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      if (j * kWarps + warp < N) lu[matrix * (N * N) + (j * kWarps + warp) * N + place[i]] = a[i][j];
    }
    if (warp == 0) pivots[matrix * N + i * kGroup + lane] = swapped_with[i];
  }
  if (warp == 0 && lane == 0) info[matrix] = first_zero;
}

}  // namespace weft
