// The building blocks of generated kernels. A thread holds each value as an array [slots][lanes]: its lanes are
// neighbours in memory, and its slots are independent, so that several loads are in flight at once.

namespace weft {

#define EACH(slots, lanes) \
  _Pragma("unroll") for (int u = 0; u < (slots); ++u) _Pragma("unroll") for (int l = 0; l < (lanes); ++l)

// Division by a number known at launch, as a multiplication. The dividend is below 2^31.
struct Divisor {
  unsigned multiplier, shift;
};

inline int quotient(int dividend, int /*size*/, Divisor by) {
  return (__umulhi(dividend, by.multiplier) + dividend) >> by.shift;
}
inline int64 quotient(int64 dividend, int64 size, Divisor /*by*/) { return dividend / size; }

template <int V>
bool any(const bool (&lanes)[V]) {
  bool found = false;
  EACH(1, V) found |= lanes[l];
  return found;
}

// Half-precision values are handled in pairs, as whole words, which takes half the instructions.
template <class T, int V>
inline constexpr bool kIsPaired = sizeof(T) == 2 && V % 2 == 0;

template <class T>
void unpair(T* two, unsigned word) {
  two[0].bits = word;
  two[1].bits = word >> 16;
}

template <int V>
void narrow(BFloat16 (&to)[V], const float (&from)[V]) {
  EACH(1, V / 2) {
    unsigned word;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(from[2 * l + 1]), "f"(from[2 * l]));
    unpair(to + 2 * l, word);
  }
}

template <int V>
void narrow(Float16 (&to)[V], const float (&from)[V]) {
  EACH(1, V / 2) {
    unsigned word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(from[2 * l + 1]), "f"(from[2 * l]));
    unpair(to + 2 * l, word);
  }
}

inline constexpr float kLog2E = 1.442695041F;

// One instruction, which gives 0 for a subnormal result.
inline float flushing_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
// For a term of a sum that is at least 1. It is within 2e-7 near exp(0).
inline float term_exp(float x) { return flushing_exp2(x * kLog2E); }
inline double term_exp(double x) { return exp(x); }
// Within 1e-5, for values that will be rounded to a half type. Squaring reaches the subnormals.
inline float quick_exp(float x) {
  const float root = flushing_exp2(x * (kLog2E / 2));
  return root * root;
}
inline float quick_reciprocal(float x) {
  float result;
  asm("rcp.approx.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}
// The same as rsqrt, unless x is subnormal.
inline float quick_rsqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// At most one instruction each, where the portable forms take two or three.
inline float quick_abs(float x) { return fabsf(x); }
inline float quick_maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
inline float quick_minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// Reads `count` lanes and zeroes the rest. Unless kRagged, that is all of them or none.
template <bool kPacked, bool kRagged, class T, int V, class Index>
void load(T (&lanes)[V], const T* from, Index stride, int count) {
  if constexpr (kPacked && !kRagged && kIsPaired<T, V>) {
    Pack<unsigned, V / 2> words = {};
    if (count > 0) words = *reinterpret_cast<const Pack<unsigned, V / 2>*>(from);
    EACH(1, V / 2) unpair(lanes + 2 * l, words.lanes[l]);
  } else {
    Pack<T, V> pack = {};
    if (kPacked && count == V) {
      pack = *reinterpret_cast<const Pack<T, V>*>(from);
    } else {
      EACH(1, V) if (l < count) pack.lanes[l] = from[l * stride];
    }
    EACH(1, V) lanes[l] = pack.lanes[l];
  }
}

// For an operand in which the slots are the neighbours. Every slot has the same count.
template <class T, int U, int V, class Index>
void load_transposed(T (&values)[U][V], const T* from, Index lane_stride, int count) {
  Pack<T, U> packs[V] = {};
  EACH(1, V) if (l < count) packs[l] = *reinterpret_cast<const Pack<T, U>*>(from + l * lane_stride);
  EACH(U, V) values[u][l] = packs[l].lanes[u];
}

template <bool kPacked, class T, int V, class Index>
void store(const T (&lanes)[V], T* to, Index stride, int count) {
  if (kPacked && count == V) {
    if constexpr (kIsPaired<T, V>) {
      Pack<unsigned, V / 2> words;
      EACH(1, V / 2) words.lanes[l] = lanes[2 * l].bits | unsigned{lanes[2 * l + 1].bits} << 16;
      *reinterpret_cast<Pack<unsigned, V / 2>*>(to) = words;
    } else {
      Pack<T, V> pack;
      EACH(1, V) pack.lanes[l] = lanes[l];
      *reinterpret_cast<Pack<T, V>*>(to) = pack;
    }
  } else {
    EACH(1, V) if (l < count) to[l * stride] = lanes[l];
  }
}

// The lanes are adjacent bits of one byte.
template <int V, class Index>
void load_bits(bool (&lanes)[V], const bool* bytes, Index position, int count) {
  const unsigned bits = count > 0 ? reinterpret_cast<const unsigned char*>(bytes)[position >> 3] : 0;
  EACH(1, V) lanes[l] = (bits >> (V == 8 ? 0 : position & 7) & 1U << l) != 0;
}

template <class Index>
void store_bits(const bool (&lanes)[8], bool* bytes, Index position, int count) {
  unsigned bits = 0;
  EACH(1, 8) bits |= lanes[l] ? 1U << l : 0;
  if (count > 0) reinterpret_cast<unsigned char*>(bytes)[position >> 3] = bits;
}

template <class T>
void atomic_add(T* to, T value) {
  atomicAdd(to, value);
}
inline void atomic_add(int64* to, int64 value) { atomicAdd(reinterpret_cast<unsigned long long*>(to), value); }
template <class T>
void atomic_add(math::Complex<T>* to, math::Complex<T> value) {
  atomicAdd(&to->re, value.re);
  atomicAdd(&to->im, value.im);
}

inline int64 require(int64 value, bool ok, int64 limit, bool in_range, FaultFlag* flag, const char* op,
                     const char* message) {
  if (ok) return value;
  if (in_range && atomicExch(&flag->raised, 1U) == 0) *flag->report = {op, message, value, limit};
  return -1;
}

}  // namespace weft
