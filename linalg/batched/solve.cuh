namespace weft {

// Solves for kColumns right-hand sides in each group of lanes, with lane l holding rows l, l + kGroup... of them. The
// factors are read once per group, a column at a time.
template <int kRows, int kGroup, int kColumns, bool kAdjoint, class T>
void solve_in_registers(const SolveShape& shape, const T* lu, const int* pivots, const T* right, T* solution) {
  const int n = shape.n, lane = threadIdx.x % kGroup;
  const int64 parts = (shape.columns + kColumns - 1) / kColumns, wanted = global_thread() / kGroup;
  const int64 part = min(wanted, shape.count * parts - 1), matrix = parts == 1 ? part : part / parts;
  const int64 first_column = (part - matrix * parts) * kColumns;
  lu += matrix * shape.lu.matrix;
  const auto factor = [&](int row, int column) {
    return kAdjoint ? math::conjugate(lu[column * shape.lu.row + row * shape.lu.column])
                    : lu[row * shape.lu.row + column * shape.lu.column];
  };

  // Undoing the swaps, last first, gives the row that ends in each place. Spare lanes repeat the last row.
  int rows[kRows], origins[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) origins[i] = rows[i] = min(i * kGroup + lane, n - 1);
#pragma unroll 8
  for (int step = n - 1; step >= 0; --step) {
    const int pivot = min(pivots[matrix * shape.pivots.matrix + step * shape.pivots.row] - 1U, n - 1U);
#pragma unroll
    for (int i = 0; i < kRows; ++i) origins[i] = after_swap(origins[i], step, pivot);
  }

  T x[kRows][kColumns] = {}, inverse_diagonal[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    inverse_diagonal[i] = math::cast<T>(1) / factor(rows[i], rows[i]);
    const T* row = right + matrix * shape.right.matrix + (kAdjoint ? rows[i] : origins[i]) * shape.right.row;
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      if (first_column + c < shape.columns) x[i][c] = row[(first_column + c) * shape.right.column];
    }
  }

  // Down through one triangle, and then up through the other. U's is the one with a diagonal.
#pragma unroll
  for (int pass = 0; pass < 2; ++pass) {
    const bool is_down = pass == 0, has_diagonal = is_down == kAdjoint;
#pragma unroll
    for (int count = 0; count < kRows; ++count) {
      const int held = is_down ? count : kRows - 1 - count, lanes = min(kGroup, n - held * kGroup);
#pragma unroll 4
      for (int turn = 0; turn < lanes; ++turn) {
        const int source = is_down ? turn : lanes - 1 - turn, step = held * kGroup + source;
        T known[kColumns];
#pragma unroll
        for (int c = 0; c < kColumns; ++c) {
          if (has_diagonal && lane == source) x[held][c] = x[held][c] * inverse_diagonal[held];
          known[c] = shuffle(x[held][c], source, kGroup);
        }
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          if (is_down ? i < held : i > held) continue;
          const T entry = factor(rows[i], step);
#pragma unroll
          for (int c = 0; c < kColumns; ++c) {
            if (i != held || (is_down ? lane > source : lane < source))
              x[i][c] = less_product(x[i][c], entry, known[c]);
          }
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    T* row = solution + (matrix * n + (kAdjoint ? origins[i] : rows[i])) * shape.columns + first_column;
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      if (wanted == part && i * kGroup + lane < n && first_column + c < shape.columns) row[c] = x[i][c];
    }
  }
}

}  // namespace weft
