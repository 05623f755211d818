// Reductions in generated kernels. Each state starts from an identity, takes values with add(), and takes other
// threads' states with merge(). Every order of combination is fixed, so results repeat exactly.

namespace weft {

template <class T, T (*kCombine)(T, T)>
struct Fold {
  T total;

  void add(T x) { total = kCombine(total, x); }
  void merge(Fold other) { add(other.total); }
  T result() const { return total; }
};

// For weights and corrections, where the last two bits do not matter.
inline float quick_divide(float a, float b) { return __fdividef(a, b); }
inline double quick_divide(double a, double b) { return a / b; }

// Welford's update, and Chan's rule for merging. The mean is relative to the first value, so that it keeps its low
// digits when the values are far from zero.
template <class T>
struct alignas(16) SquaredDeviations {
  T count, origin, mean, squares;

  void add(T x) {
    origin = count == 0 ? x : origin;
    count += 1;
    const T step = x - origin - mean;
    mean += quick_divide(step, count);
    squares = fma(step, x - origin - mean, squares);
  }
  // One lane of all of a thread's slots, with one division. The last slot is the first to be out of range.
  template <int U, int V>
  void add_lane(const T (&x)[U][V], int lane, const int (&valid)[U]) {
    if (lane >= valid[U - 1]) {
      EACH(U - 1, 1) if (lane < valid[u]) add(x[u][lane]);
      return;
    }
    origin = count == 0 ? x[0][lane] : origin;
    T total = 0, spread = 0;
    EACH(U, 1) total += x[u][lane] - origin;
    const T middle = total * (T{1} / U), step = middle - mean, share = quick_divide(T{U}, count + U);
    EACH(U, 1) spread = fma(x[u][lane] - origin - middle, x[u][lane] - origin - middle, spread);
    squares += fma(step * count * share, step, spread);
    mean = fma(step, share, mean);
    count += U;
  }
  void merge(SquaredDeviations other) {
    origin = count == 0 ? other.origin : origin;
    const T step = other.count == 0 ? 0 : (other.origin - origin) + (other.mean - mean);
    const T share = count == 0 ? 1 : quick_divide(other.count, count + other.count);
    squares += other.squares + step * count * share * step;
    mean += step * share;
    count += other.count;
  }
  T result() const { return squares; }
};

// The sum is kept relative to the largest value so far.
template <class T>
struct SumExp {
  T largest, sum;

  void add(T x) { merge({x, 1}); }
  template <int U, int V>
  void add_all(const T (&x)[U][V], const int (&valid)[U]) {
    bool is_full = true;
    EACH(U, 1) is_full &= valid[u] == V;
    is_full ? add_where(x, [](int, int) { return true; }) : add_where(x, [&](int u, int l) { return l < valid[u]; });
  }
  // One rescaling serves all of a thread's values.
  template <int U, int V, class Test>
  void add_where(const T (&x)[U][V], Test is_valid) {
    T top = largest, terms[V] = {};
    EACH(U, V) if (is_valid(u, l)) top = ::fmax(top, x[u][l]);
    if (::isinf(top)) {
      // The sum then matters only if it is NaN.
      EACH(U, V) if (is_valid(u, l) && x[u][l] != x[u][l]) sum = x[u][l];
    } else {
      EACH(U, V) if (is_valid(u, l)) terms[l] += term_exp(x[u][l] - top);
      EACH(1, V - 1) terms[V - 1] += terms[l];
      sum = sum * ::exp(largest - top) + terms[V - 1];
    }
    largest = top;
  }
  void merge(SumExp other) {
    const T scale = other.largest == largest ? T{1} : ::exp(-::fabs(other.largest - largest));
    sum = other.largest > largest ? sum * scale + other.sum : sum + other.sum * scale;
    largest = ::fmax(largest, other.largest);
  }
  T result() const { return ::isinf(largest) && sum == sum ? ::exp(largest) : sum; }
};

template <class T, class Position>
struct ArgMax {
  T largest;
  Position position;

  void add(T x, Position at) {
    const bool is_tie = x == largest || (x != x && largest != largest);
    if (is_tie ? at < position : x > largest || x != x) *this = {x, at};
  }
  void merge(ArgMax other) { add(other.largest, other.position); }
  Position result() const { return position; }
};

// The two ways in which a block's threads hold reductions, with one interface. merge() leaves the block's result in
// every thread. For a sweep that is split between blocks, share() puts the block's result in `parts`, and
// merge_shared() then merges `count` such results, which lie `stride` apart.

// Runs of kSwept neighbouring threads each sweep one row.
template <int kSwept>
struct Rows {
  template <class State>
  static void merge(State (&states)[1], State identity, void* shared) {
    State& state = states[0];
#pragma unroll
    for (int distance = 1; distance < kSwept && distance < 32; distance *= 2) {
      state.merge(shuffle_words(state, [=](unsigned word) { return __shfl_xor_sync(~0U, word, distance); }));
    }
    if constexpr (kSwept > 32) {
      State* of_warps = static_cast<State*>(shared) + threadIdx.x / kSwept * (kSwept / 32);
      __syncthreads();
      if (threadIdx.x % 32 == 0) of_warps[threadIdx.x % kSwept / 32] = state;
      __syncthreads();
      state = of_warps[threadIdx.x % (kSwept / 32)];
      Rows<kSwept / 32>::merge(states, identity, nullptr);
    }
  }

  template <class State>
  static void share(State (&states)[1], State identity, void* shared, State* parts) {
    merge(states, identity, shared);
    if (threadIdx.x % kSwept == 0) parts[threadIdx.x / kSwept] = states[0];
  }

  template <class State, class Index>
  static void merge_shared(State (&states)[1], State identity, void* shared, const State* parts, Index count,
                           Index stride) {
    states[0] = identity;
    for (Index part = threadIdx.x % kSwept; part < count; part += kSwept)
      states[0].merge(parts[part * stride + threadIdx.x / kSwept]);
    merge(states, identity, shared);
  }
};

// Each of kKept neighbouring threads sweeps V columns. To merge, the columns are dealt out afresh, one to a thread,
// because otherwise every thread would repeat V long chains of merges.
template <int kKept, int kSwept, int V>
struct Columns {
  static constexpr int kColumns = kKept * V, kParts = kSwept > V ? kSwept / V : 1, kAbreast = kKept * kSwept / kParts;

  // Entries first, first + step... below `count`, several at a time so that their loads and merges overlap.
  template <class State, class Index>
  static State merged(const State* entries, Index first, int step, Index count, Index stride, State identity) {
    constexpr int kInFlight = sizeof(State) <= 4 && kParts <= 8 ? 16 : 8;
    State total = identity;
#pragma unroll 1
    for (Index row = first; row < count; row += kInFlight * step) {
      State some[kInFlight];
      EACH(kInFlight, 1) some[u] = row + u * step < count ? entries[(row + u * step) * stride] : identity;
#pragma unroll
      for (int half = kInFlight / 2; half > 0; half /= 2) EACH(half, 1) some[u].merge(some[u + half]);
      total.merge(some[0]);
    }
    return total;
  }

  // Leaves each column's result in the first row of `table`. `rows` may be `table` itself.
  template <class State, class Index>
  static void merge_rows(State* table, const State* rows, Index count, Index stride, State identity) {
    const int part = threadIdx.x / kAbreast;
    for (int column = threadIdx.x % kAbreast; column < kColumns; column += kAbreast) {
      table[part * kColumns + column] = merged(rows + column, Index(part), kParts, count, stride, identity);
    }
    __syncthreads();
    if constexpr (kParts > 1) {
      if (part == 0) table[threadIdx.x] = merged(table + threadIdx.x, 0, 1, kParts, kColumns, identity);
      __syncthreads();
    }
  }

  template <class State>
  static void merge_into(State* table, const State (&states)[V], State identity) {
    __syncthreads();
    EACH(1, V) table[threadIdx.x / kKept * kColumns + l * kKept + threadIdx.x % kKept] = states[l];
    __syncthreads();
    merge_rows(table, table, kSwept, kColumns, identity);
  }

  template <class State>
  static void read(State (&states)[V], const State* table) {
    EACH(1, V) states[l] = table[l * kKept + threadIdx.x % kKept];
  }

  template <class State>
  static void merge(State (&states)[V], State identity, void* shared) {
    if constexpr (kSwept > 1) {
      merge_into(static_cast<State*>(shared), states, identity);
      read(states, static_cast<State*>(shared));
    }
  }

  template <class State>
  static void share(State (&states)[V], State identity, void* shared, State* parts) {
    merge_into(static_cast<State*>(shared), states, identity);
    for (int column = threadIdx.x; column < kColumns; column += kKept * kSwept)
      parts[column] = static_cast<State*>(shared)[column];
  }

  template <class State, class Index>
  static void merge_shared(State (&states)[V], State identity, void* shared, const State* parts, Index count,
                           Index stride) {
    __syncthreads();
    merge_rows(static_cast<State*>(shared), parts, count, stride, identity);
    read(states, static_cast<State*>(shared));
  }
};

// True in the last of `blocks` blocks to call it, which then sees what the others wrote. Leaves `arrivals` at 0.
inline bool is_last_to_arrive(unsigned* arrivals, unsigned blocks) {
  // The barriers extend one thread's fences to the whole block.
  __syncthreads();
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(arrivals, blocks - 1) == blocks - 1;
    __threadfence();
  }
  return __syncthreads_or(is_last);
}

}  // namespace weft
