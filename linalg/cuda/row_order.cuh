namespace weft {

// Each thread follows one row through all the swaps. That is more work than swapping in turn, but no step waits for
// memory that another wrote, and no pivot is used as an address.
inline void trace_rows(const RowTrace& s, const int* pivots, int* order) {
  const int64 thread = global_thread(), matrix = thread / s.rows;
  if (matrix >= s.matrices) return;
  pivots += matrix * s.swaps;
  int row = int(thread - matrix * s.rows);
#pragma unroll 8
  for (int step = 0; step < s.swaps; ++step) {
    const int k = s.inverse ? step : s.swaps - 1 - step, pivot = pivots[k];
    const int other = pivot >= 1 && pivot <= s.rows ? pivot - 1 : k;
    row = row == k ? other : row == other ? k : row;
  }
  order[thread] = row;
}

}  // namespace weft
