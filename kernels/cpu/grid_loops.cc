#include <algorithm>
#include <array>

#include "weft/kernels/cpu/isa.h"
#include "weft/kernels/cpu/loops.h"

namespace weft::kernels::cpu {
namespace {

template <class T, bool kAdd>
void move(Grid to, Grid from, int64_t rows, int64_t cols) {
  // Run along whichever direction is contiguous in the source, unless that direction is very short.
  if (!kAdd && rows > 1 && (cols < 4 ? rows > cols : from.row_stride == 1 && from.col_stride > 1 && rows >= 8)) {
    std::swap(rows, cols);
    std::swap(to.row_stride, to.col_stride);
    std::swap(from.row_stride, from.col_stride);
  }
  const auto put = [](T& target, T value) {
    if constexpr (kAdd) value = math::add(target, value);
    target = value;
  };
  for (int64_t row = 0; row < rows; ++row) {
    T* out = static_cast<T*>(to.data) + row * to.row_stride;
    const T* in = static_cast<const T*>(from.data) + row * from.row_stride;
    if (to.col_stride == 1 && from.col_stride == 1) {
      for (int64_t col = 0; col < cols; ++col) put(out[col], in[col]);
    } else if (to.col_stride == 1 && from.col_stride == 0) {
      const T value = *in;
      for (int64_t col = 0; col < cols; ++col) put(out[col], value);
    } else {
      for (int64_t col = 0; col < cols; ++col) put(out[col * to.col_stride], in[col * from.col_stride]);
    }
  }
}

template <class T>
void write_indices(void* out, int64_t first, int64_t row_stride, int64_t col_stride, int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; ++row) {
    auto value = static_cast<T>(first + row * row_stride);
    for (int64_t col = 0; col < cols; ++col, value += static_cast<T>(col_stride)) {
      static_cast<T*>(out)[row * cols + col] = value;
    }
  }
}

template <Op kOp, class T>
T combine(T a, T b) {
  if constexpr (kOp == Op::kSum) return math::add(a, b);
  if constexpr (kOp == Op::kProd) return math::mul(a, b);
  if constexpr (kOp == Op::kMax) return math::maximum(a, b);
  if constexpr (kOp == Op::kMin) return math::minimum(a, b);
}

template <Op kOp, class T>
using Total = std::conditional_t<kOp == Op::kMax || kOp == Op::kMin || std::is_integral_v<T>, T,
                                 std::conditional_t<math::kIsComplex<T>, math::Complex<double>, double>>;

// Halves `lanes` until one is left. The widths are constants, so each step is a vector operation.
template <Op kOp, size_t kWidth, class T>
T fold_lanes(const std::array<T, kWidth>& lanes) {
  if constexpr (kWidth == 1) {
    return lanes[0];
  } else {
    std::array<T, kWidth / 2> half;
#pragma GCC unroll 1
    for (size_t lane = 0; lane < half.size(); ++lane) half[lane] = combine<kOp>(lanes[lane], lanes[lane + half.size()]);
    return fold_lanes<kOp>(half);
  }
}

template <Op kOp, class T>
void fold_rows(void* totals, const void* values, int64_t rows, int64_t cols) {
  // The same count on every processor, so that results do not depend on the vector width.
  constexpr int64_t kLanes = 128 / sizeof(T);
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = static_cast<const T*>(values) + row * cols;
    Total<kOp, T> total = static_cast<Total<kOp, T>*>(totals)[row];
    int64_t col = 0;
    if (cols >= kLanes) {
      std::array<T, kLanes> lanes;
      std::copy_n(in, kLanes, lanes.begin());
      for (col = kLanes; col + kLanes <= cols; col += kLanes) {
#pragma GCC unroll 4
        for (int64_t lane = 0; lane < kLanes; ++lane) lanes[lane] = combine<kOp>(lanes[lane], in[col + lane]);
      }
      total = combine<kOp>(total, math::cast<Total<kOp, T>>(fold_lanes<kOp>(lanes)));
    }
    for (; col < cols; ++col) total = combine<kOp>(total, math::cast<Total<kOp, T>>(in[col]));
    static_cast<Total<kOp, T>*>(totals)[row] = total;
  }
}

template <Op kOp, class T>
void fold_cols(void* totals, const void* values, int64_t rows, int64_t cols) {
  auto* out = static_cast<Total<kOp, T>*>(totals);
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = static_cast<const T*>(values) + row * cols;
#pragma GCC ivdep
    for (int64_t col = 0; col < cols; ++col) out[col] = combine<kOp>(out[col], math::cast<Total<kOp, T>>(in[col]));
  }
}

template <Op kOp, int kDomain>
FoldLoop fold_loop_for(DType dtype, bool per_row) {
  return visit_domain<FoldLoop, kDomain>(dtype, [&]<class T>(std::type_identity<T>) {
    return per_row ? vectorized<&fold_rows<kOp, T>>() : vectorized<&fold_cols<kOp, T>>();
  });
}

}  // namespace

MoveLoop move_loop(DType dtype) {
  switch (itemsize(dtype)) {
    case 1: return vectorized<&move<uint8_t, false>>();
    case 2: return vectorized<&move<uint16_t, false>>();
    case 4: return vectorized<&move<uint32_t, false>>();
    case 8: return vectorized<&move<uint64_t, false>>();
    default: return vectorized<&move<math::Complex<double>, false>>();
  }
}

MoveLoop add_loop(DType dtype) {
  return visit_domain<MoveLoop, ~kBools>(dtype, []<class T>(std::type_identity<T>) { return vectorized<&move<T, true>>(); });
}

IndexLoop index_loop(DType dtype) {
  return dtype == kInt32 ? vectorized<&write_indices<int32_t>>() : vectorized<&write_indices<int64_t>>();
}

DType total_type(Op reduction, DType dtype) {
  return (reduction == Op::kSum || reduction == Op::kProd) && is_inexact(dtype) ? promote_types(dtype, kFloat64) : dtype;
}

FoldLoop fold_loop(Op reduction, DType dtype, bool per_row) {
  switch (reduction) {
    case Op::kSum: return fold_loop_for<Op::kSum, ~kBools>(dtype, per_row);
    case Op::kProd: return fold_loop_for<Op::kProd, ~kBools>(dtype, per_row);
    case Op::kMax: return fold_loop_for<Op::kMax, kIntegers | kReals>(dtype, per_row);
    default: return fold_loop_for<Op::kMin, kIntegers | kReals>(dtype, per_row);
  }
}

}  // namespace weft::kernels::cpu
