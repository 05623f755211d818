#include <algorithm>
#include <array>
#include <numeric>

#include "weft/kernels/cpu/isa.h"
#include "weft/kernels/cpu/loops.h"

namespace weft::kernels::cpu {
namespace {

template <class T>
constexpr int64_t kPerCacheLine = kCacheLineBytes / sizeof(T);

template <class T>
void move(Grid to, Grid from, int64_t rows, int64_t cols) {
  // Run along whichever direction is contiguous in the source, unless that direction is very short.
  if (rows > 1 && (cols < 4 ? rows > cols : from.row_stride == 1 && from.col_stride > 1 && rows >= 8)) {
    std::swap(rows, cols);
    std::swap(to.row_stride, to.col_stride);
    std::swap(from.row_stride, from.col_stride);
  }
  for (int64_t row = 0; row < rows; ++row) {
    T* out = static_cast<T*>(to.data) + row * to.row_stride;
    const T* in = static_cast<const T*>(from.data) + row * from.row_stride;
    if (to.col_stride == 1 && from.col_stride == 1) {
      for (int64_t col = 0; col < cols; ++col) out[col] = in[col];
    } else if (to.col_stride == 1 && from.col_stride == 0) {
      std::fill_n(out, cols, T(*in));
    } else if (to.col_stride == 1 && from.col_stride == -1) {
      for (int64_t col = 0; col < cols; ++col) out[col] = in[-col];
    } else {
      // Hardware prefetchers do not follow long strides.
      constexpr int64_t kRowsAhead = 16;
      __builtin_prefetch(in + kRowsAhead * from.row_stride);
#pragma GCC novector
#pragma GCC unroll 4
      for (int64_t col = 0; col < cols; ++col) out[col * to.col_stride] = in[col * from.col_stride];
    }
  }
}

template <Op kOp, class T>
void pick(void* tile, Grid memory, Grid positions, int64_t granule, int64_t rows, int64_t cols) {
  const auto transfer = [](T& in_tile, T& in_memory) {
    if constexpr (kOp == Op::kGather) in_tile = in_memory;
    if constexpr (kOp == Op::kScatter) in_memory = in_tile;
    if constexpr (kOp == Op::kScatterAdd) in_memory = math::add(in_memory, in_tile);
  };
  T nowhere{};
  for (int64_t row = 0; row < rows; ++row) {
    T *values = static_cast<T*>(tile) + row * cols, *line = static_cast<T*>(memory.data) + row * memory.row_stride;
    const int64_t* at = static_cast<const int64_t*>(positions.data) + row * positions.row_stride;
    if (positions.col_stride == 0 && memory.col_stride == 1 && *at >= 0) {
      line += *at * granule;
      for (int64_t col = 0; col < cols; ++col) transfer(values[col], line[col]);
      continue;
    }
    if (memory.col_stride == 0 && positions.col_stride == 1 && granule == 1 &&
        std::accumulate(at, at + cols, int64_t{0}, std::bit_or()) >= 0) {
      for (int64_t first = 0; first < cols; first += kPerCacheLine<T>) {
        // Hardware prefetchers cannot follow jumps within a row, so the next one is fetched in order meanwhile.
        __builtin_prefetch(line + memory.row_stride + first);
        const int64_t last = std::min(first + kPerCacheLine<T>, cols);
#pragma GCC novector
#pragma GCC unroll 4
        for (int64_t col = first; col < last; ++col) transfer(values[col], line[at[col]]);
      }
      continue;
    }
    for (int64_t col = 0; col < cols; ++col) {
      // A table, because a branch on a random mask would mispredict.
      const int64_t position = at[col * positions.col_stride];
      const std::array places = {line + col * memory.col_stride + position * granule, &nowhere};
      transfer(values[col], *places[position < 0 ? 1 : 0]);
    }
  }
}

// Calls the visitor with a type of the dtype's size, for loops that only copy.
template <class Visitor>
auto visit_size(DType dtype, const Visitor& visitor) {
  switch (itemsize(dtype)) {
    case 1: return visitor(std::type_identity<uint8_t>());
    case 2: return visitor(std::type_identity<uint16_t>());
    case 4: return visitor(std::type_identity<uint32_t>());
    case 8: return visitor(std::type_identity<uint64_t>());
    default: return visitor(std::type_identity<math::Complex<double>>());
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

// Folds as many whole groups of kLanes as there are from `in` on, and moves `in` past them.
template <Op kOp, int64_t kLanes, class T>
void fold_groups(Total<kOp, T>& total, const T*& in, const T* end) {
  if (end - in < kLanes) return;
  std::array<T, kLanes> lanes;
  std::copy_n(in, kLanes, lanes.begin());
  for (in += kLanes; end - in >= kLanes; in += kLanes) {
    // So that memory stays busy between one row and the next.
    for (int64_t lane = 0; lane < kLanes; lane += kPerCacheLine<T>) prefetch_ahead(in + lane);
#pragma GCC unroll 4
    for (int64_t lane = 0; lane < kLanes; ++lane) lanes[lane] = combine<kOp>(lanes[lane], in[lane]);
  }
  total = combine<kOp>(total, math::cast<Total<kOp, T>>(fold_lanes<kOp>(lanes)));
}

template <Op kOp, class T>
void fold_rows(void* totals, const void* values, int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = static_cast<const T*>(values) + row * cols;
    Total<kOp, T> total = static_cast<Total<kOp, T>*>(totals)[row];
    const T* end = in + cols;
    // The same counts on every processor, so that results do not depend on the vector width.
    fold_groups<kOp, 256 / sizeof(T)>(total, in, end);
    fold_groups<kOp, 32 / sizeof(T)>(total, in, end);
    for (; in != end; ++in) total = combine<kOp>(total, math::cast<Total<kOp, T>>(*in));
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
  return visit_size(dtype, []<class T>(std::type_identity<T>) { return vectorized<&move<T>>(); });
}

PickLoop pick_loop(Op op, DType dtype) {
  if (op == Op::kScatterAdd) {
    return visit_domain<PickLoop, ~kBools>(
        dtype, []<class T>(std::type_identity<T>) { return vectorized<&pick<Op::kScatterAdd, T>>(); });
  }
  return visit_size(dtype, [&]<class T>(std::type_identity<T>) {
    return op == Op::kGather ? vectorized<&pick<Op::kGather, T>>() : vectorized<&pick<Op::kScatter, T>>();
  });
}

IndexLoop index_loop(DType dtype) {
  return dtype == kInt32 ? vectorized<&write_indices<int32_t>>() : vectorized<&write_indices<int64_t>>();
}

DType total_type(Op reduction, DType dtype) {
  return (reduction == Op::kSum || reduction == Op::kProd) && is_inexact(dtype) ? promote_types(dtype, kFloat64)
                                                                                : dtype;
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
