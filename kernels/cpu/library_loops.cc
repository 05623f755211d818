#include <algorithm>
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
      prefetch_ahead(static_cast<const char*>(a) + done);                                           \
      prefetch_ahead(static_cast<char*>(out) + done);                                               \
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

// A whole vector is one instruction.
[[gnu::always_inline]] inline void copy_vector(void* to, const void* from, size_t part, size_t whole) {
  __builtin_expect(part == whole, 1) ? std::memcpy(to, from, whole) : std::memmove(to, from, part);
}

WEFT_DEFINE_LOOP(baseline_loop, )
WEFT_DEFINE_LOOP(avx2_loop, WEFT_TARGET_AVX2)
WEFT_DEFINE_LOOP(avx512_loop, WEFT_TARGET_AVX512)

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
  if (const MapLoop own = dtype == kFloat32 ? float32_loop(op) : nullptr) return own;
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
