// What the batched kernels share. Rows never move between threads: each keeps its place in the permuted order.

namespace weft {

template <class T>
T shuffle(const T& value, int lane, int group = 32) {
  return shuffle_words(value, [=](unsigned word) { return __shfl_sync(~0U, word, lane, group); });
}

// c - a * b, rounded once for real numbers.
inline float less_product(float c, float a, float b) { return fmaf(-a, b, c); }
inline double less_product(double c, double a, double b) { return fma(-a, b, c); }
template <class T>
math::Complex<T> less_product(math::Complex<T> c, math::Complex<T> a, math::Complex<T> b) {
  return {less_product(less_product(c.re, a.re, b.re), -a.im, b.im),
          less_product(less_product(c.im, a.re, b.im), a.im, b.re)};
}

// Orders values as LAPACK's pivot search does, with NaN the largest.
inline unsigned magnitude_bits(float x) { return __float_as_uint(x) & ~0U >> 1; }
inline unsigned long long magnitude_bits(double x) { return __double_as_longlong(x) & ~0ULL >> 1; }
template <class T>
auto magnitude_bits(math::Complex<T> z) {
  return magnitude_bits(fabs(z.re) + fabs(z.im));
}

template <int kGroup>
unsigned group_max(unsigned value) {
  if constexpr (kGroup == 32) return __reduce_max_sync(~0U, value);
#pragma unroll
  for (int distance = 1; distance < kGroup; distance *= 2) value = max(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

// A row that might be the pivot.
template <class T>
struct Candidate {
  static constexpr int kNone = 1 << 30;

  // Of equal magnitudes, the earlier row wins.
  void consider(T other, int other_place) {
    const auto ours = magnitude_bits(value), theirs = magnitude_bits(other);
    if (place == kNone || theirs > ours || (theirs == ours && other_place < place)) *this = {other, other_place};
  }

  T value{};
  int place = kNone;
};

// The lane within each group of a warp that has the best candidate, or -1 for a whole warp that has none.
template <int kGroup, class T>
int best_lane(const Candidate<T>& mine) {
  const auto bits = magnitude_bits(mine.value);
  bool wins = mine.place != Candidate<T>::kNone;
  const auto keep_largest = [&](unsigned key) { wins &= key == group_max<kGroup>(wins ? key : 0); };
  keep_largest(bits >> (8 * sizeof bits - 32));
  unsigned winners = __ballot_sync(~0U, wins);
  // The leading word nearly always decides.
  if (__popc(winners) > 32 / kGroup) {
    if constexpr (sizeof bits > 4) keep_largest(static_cast<unsigned>(bits));
    keep_largest(Candidate<T>::kNone - mine.place);
    winners = __ballot_sync(~0U, wins);
  }
  return __ffs(winners >> (threadIdx.x % 32 / kGroup * kGroup)) - 1;
}

// A row's place once rows `step` and `pivot` have been swapped.
inline int after_swap(int place, int step, int pivot) { return place == pivot ? step : place == step ? pivot : place; }

}  // namespace weft
