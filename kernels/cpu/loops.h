#pragma once

// The vectorized loops that the CPU interpreter strings together. Each function picks a loop for this processor.

#include <type_traits>

#include "weft/kernels/op.h"
#include "weft/kernels/scalar_math.h"

namespace weft::kernels::cpu {

// out[i] = f(a[i], b[i], c[i]), with as many arguments as f takes. `out` may be one of them.
using MapLoop = void (*)(void* out, const void* a, const void* b, const void* c, int64_t count);

// For kWhere and the ops of WEFT_SCALAR_OPS, on arguments of `dtype`.
MapLoop scalar_loop(Op op, DType dtype);
// The same with one value for all of argument `single`, for binary ops on the commonest types; otherwise null.
MapLoop scalar_loop(Op op, DType dtype, int single);
// For the ops of WEFT_LIBRARY_OPS.
MapLoop library_loop(Op op, DType dtype);
// Null, except for those of them that Weft works out itself on this processor.
MapLoop float32_loop(Op op);
MapLoop cast_loop(DType to, DType from);

inline constexpr int64_t kCacheLineBytes = 64;

// For a loop whose body is too long for the processor to look past it to the next loads.
[[gnu::always_inline]] inline void prefetch_ahead(const void* data) {
  constexpr size_t kBytesAhead = 2048;
  __builtin_prefetch(static_cast<const char*>(data) + kBytesAhead);
}

// A rectangle of elements.
struct Grid {
  void* data;
  int64_t row_stride, col_stride;
};

using MoveLoop = void (*)(Grid to, Grid from, int64_t rows, int64_t cols);

MoveLoop move_loop(DType dtype);

// Moves between a dense tile and `memory` offset by int64 positions times `granule`. Negative positions read 0 and
// write nothing.
using PickLoop = void (*)(void* tile, Grid memory, Grid positions, int64_t granule, int64_t rows, int64_t cols);
// For kGather, kScatter and kScatterAdd.
PickLoop pick_loop(Op op, DType dtype);

// Writes first + row * row_stride + col * col_stride to a dense int32 or int64 rectangle.
using IndexLoop = void (*)(void* out, int64_t first, int64_t row_stride, int64_t col_stride, int64_t rows,
                           int64_t cols);
IndexLoop index_loop(DType dtype);

// Combines a dense rectangle into one total per row or per column.
using FoldLoop = void (*)(void* totals, const void* values, int64_t rows, int64_t cols);

// Sums and products of single precision have totals of double precision.
DType total_type(Op reduction, DType dtype);
FoldLoop fold_loop(Op reduction, DType dtype, bool per_row);

// The type that loops use for T. Bools are bytes, because compilers vectorize those better.
template <class T>
struct InLoop {
  using Type = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
};
template <class T>
struct InLoop<std::complex<T>> {
  using Type = math::Complex<T>;
};
template <class T>
using LoopType = InLoop<T>::Type;

// visit_dtype for the compute types in `kDomain`, giving nullptr for any other.
template <class Loop, int kDomain, class Visitor>
Loop visit_domain(DType dtype, const Visitor& visitor) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) -> Loop {
    constexpr DType kType = dtype_of<T>();
    if constexpr ((domain_of(kType) & kDomain) != 0 && compute_type(kType) == kType) {
      return visitor(std::type_identity<LoopType<T>>());
    } else {
      return nullptr;
    }
  });
}

}  // namespace weft::kernels::cpu
