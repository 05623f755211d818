#include <algorithm>
#include <array>
#include <cstring>

#include "weft/kernels/cpu/isa.h"
#include "weft/kernels/cpu/loops.h"

namespace weft::kernels::cpu {
namespace {

using F4 [[gnu::vector_size(16)]] = float;
using F8 [[gnu::vector_size(32)]] = float;
using F16 [[gnu::vector_size(64)]] = float;
using D2 [[gnu::vector_size(16)]] = double;
using D4 [[gnu::vector_size(32)]] = double;
using D8 [[gnu::vector_size(64)]] = double;

// The last, partial vector goes through the same function, so a result does not depend on its position. This is a
// macro because a function that passes wide vectors must itself be compiled for them.
#define WEFT_DEFINE_LOOP(name, target)                                                              \
  template <class Vector, auto kFunction>                                                           \
  [[target]] void name(void* out, const void* a, const void* b, const void* /*c*/, int64_t count) { \
    constexpr bool kBinary = std::is_invocable_v<decltype(kFunction), Vector, Vector>;              \
    const size_t bytes = count * sizeof(Vector{}[0]);                                               \
    for (size_t done = 0; done < bytes; done += sizeof(Vector)) {                                   \
      const size_t part = std::min(sizeof(Vector), bytes - done);                                   \
      prefetch_ahead(a, done);                                                                      \
      prefetch_ahead(out, done);                                                                    \
      Vector x{}, y{};                                                                              \
      copy_vector(&x, static_cast<const char*>(a) + done, part, sizeof x);                          \
      if constexpr (kBinary) {                                                                      \
        copy_vector(&y, static_cast<const char*>(b) + done, part, sizeof y);                        \
        x = kFunction(x, y);                                                                        \
      } else {                                                                                      \
        x = kFunction(x);                                                                           \
      }                                                                                             \
      copy_vector(static_cast<char*>(out) + done, &x, part, sizeof x);                              \
    }                                                                                               \
  }

// These functions are too long for the processor to look past them to the next loads.
[[gnu::always_inline]] inline void prefetch_ahead(const void* data, size_t done) {
  constexpr size_t kBytesAhead = 2048;
  __builtin_prefetch(static_cast<const char*>(data) + done + kBytesAhead);
}

// A whole vector is one instruction.
[[gnu::always_inline]] inline void copy_vector(void* to, const void* from, size_t part, size_t whole) {
  __builtin_expect(part == whole, 1) ? std::memcpy(to, from, whole) : std::memmove(to, from, part);
}

WEFT_DEFINE_LOOP(baseline_loop, )
WEFT_DEFINE_LOOP(avx2_loop, WEFT_TARGET_AVX2)
WEFT_DEFINE_LOOP(avx512_loop, WEFT_TARGET_AVX512)

// A rational minimax fit of erf(x) / x in x^2, within 4e-7 relative. It is four times as fast as SLEEF's, and GELU
// spends its time here.
void single_erf(void* out, const void* in, const void* /*b*/, const void* /*c*/, int64_t count) {
  constexpr std::array kAbove = {6.57193652e-6F, 4.05288044e-4F, 4.19192489e-3F,
                                 5.55687242e-2F, 0.192424543F,   1.12837917F};
  constexpr std::array kBelow = {
      2.48050051e-7F, 7.09920612e-5F, 1.40641738e-3F, 1.62064584e-2F, 0.117201008F, 0.503865231F, 1.F};
  constexpr float kRoundsToOne = 3.92F;
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) {
    const float x = static_cast<const float*>(in)[i];
    float above = 0, below = 0;
    for (const float term : kAbove) above = above * (x * x) + term;
    for (const float term : kBelow) below = below * (x * x) + term;
    const float magnitude = std::abs(x) >= kRoundsToOne ? 1 : math::minimum(std::abs(x) * above / below, 1.F);
    static_cast<float*>(out)[i] = std::copysign(magnitude, x);
  }
}

}  // namespace

// sleef.h declares a width only if the whole file is compiled for it.
#define WEFT_ARGUMENTS_1(Vector) Vector
#define WEFT_ARGUMENTS_2(Vector) Vector, Vector
#define WEFT_DECLARE(op, function, arguments, suffix)                            \
  extern "C" F4 Sleef_##function##f4##suffix(WEFT_ARGUMENTS_##arguments(F4));    \
  extern "C" F8 Sleef_##function##f8##suffix(WEFT_ARGUMENTS_##arguments(F8));    \
  extern "C" F16 Sleef_##function##f16##suffix(WEFT_ARGUMENTS_##arguments(F16)); \
  extern "C" D2 Sleef_##function##d2##suffix(WEFT_ARGUMENTS_##arguments(D2));    \
  extern "C" D4 Sleef_##function##d4##suffix(WEFT_ARGUMENTS_##arguments(D4));    \
  extern "C" D8 Sleef_##function##d8##suffix(WEFT_ARGUMENTS_##arguments(D8));
WEFT_LIBRARY_OPS(WEFT_DECLARE)

MapLoop library_loop(Op op, DType dtype) {
  if (op == Op::kErf && dtype == kFloat32) return vectorized<&single_erf>();
  switch (op) {
#define WEFT_CASE(op, function, arguments, suffix)                                                    \
  case Op::op:                                                                                        \
    return dtype == kFloat32 ? for_host_isa<MapLoop>(baseline_loop<F4, Sleef_##function##f4##suffix>, \
                                                     avx2_loop<F8, Sleef_##function##f8##suffix>,     \
                                                     avx512_loop<F16, Sleef_##function##f16##suffix>) \
                             : for_host_isa<MapLoop>(baseline_loop<D2, Sleef_##function##d2##suffix>, \
                                                     avx2_loop<D4, Sleef_##function##d4##suffix>,     \
                                                     avx512_loop<D8, Sleef_##function##d8##suffix>);
    WEFT_LIBRARY_OPS(WEFT_CASE)
    default: return nullptr;
  }
}

}  // namespace weft::kernels::cpu
