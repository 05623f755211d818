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
struct SquaredDeviations {
  T count, origin, mean, squares;

  void add(T x) {
    origin = count == 0 ? x : origin;
    count += 1;
    const T step = x - origin - mean;
    mean += quick_divide(step, count);
    squares += step * (x - origin - mean);
  }
  void merge(SquaredDeviations other) {
    if (count == 0) {
      *this = other;
    } else if (other.count > 0) {
      const T step = (other.origin - origin) + (other.mean - mean),
              share = quick_divide(other.count, count + other.count);
      squares += other.squares + step * step * count * share;
      mean += step * share;
      count += other.count;
    }
  }
  T result() const { return squares; }
};

// The sum is kept relative to the largest value so far.
template <class T>
struct SumExp {
  T largest, sum;

  void add(T x) { merge({x, 1}); }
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

// Merges the states of the kCount threads that lie kStride apart in the block, leaving the result in all of them.
template <int kCount, int kStride, class State, int V>
void merge_across_threads(State (&states)[V], void* shared) {
  constexpr int kSpan = kCount * kStride;
#pragma unroll
  for (int distance = kStride; distance < kSpan && distance < 32; distance *= 2) {
    EACH(1, V) {
      states[l].merge(shuffle_words(states[l], [=](unsigned word) { return __shfl_xor_sync(~0U, word, distance); }));
    }
  }
  if constexpr (kSpan > 32 && kCount > 1) {
    // The threads of one warp now agree, so one state per warp and column remains.
    constexpr int kApart = kStride > 32 ? kStride : 32, kParts = kSpan / kApart;
    auto* parts = static_cast<State*>(shared) + threadIdx.x / kSpan * kParts * kStride * V + threadIdx.x % kStride;
    __syncthreads();
    if (threadIdx.x % kApart < kStride) EACH(1, V) parts[(threadIdx.x % kSpan / kApart * V + l) * kStride] = states[l];
    __syncthreads();
    EACH(1, V) states[l] = parts[l * kStride];
    for (int part = 1; part < kParts; ++part) EACH(1, V) states[l].merge(parts[(part * V + l) * kStride]);
  }
}

// True in the last of `blocks` blocks to call it, which then sees what the others wrote. Leaves `arrivals` at 0.
inline bool is_last_to_arrive(unsigned* arrivals, unsigned blocks) {
  __threadfence();
  __syncthreads();
  const bool is_last = __syncthreads_or(threadIdx.x == 0 && atomicInc(arrivals, blocks - 1) == blocks - 1);
  __threadfence();
  return is_last;
}

}  // namespace weft
