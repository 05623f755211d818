#include <oneapi/dnnl/dnnl.h>

#include <vector>

#include "weft/core/error.h"
#include "weft/kernels/cpu/eigen_gemm.h"
#include "weft/kernels/cpu/isa.h"
#include "weft/kernels/schedule.h"
#include "weft/linalg/cpu/block.h"

namespace weft::linalg::cpu {
namespace {

using kernels::ceil_div;
using namespace kernels::cpu;

template <class T>
GemmOperand operand_of(const Block<T>& a) {
  const bool is_row_major = a.across == 1 && a.down >= a.cols;
  return {a.data, is_row_major ? a.down : a.across, is_row_major};
}

// For a row-major c.
template <class T>
void subtract_panel(const Block<T>& c, const Block<T>& a, const Block<T>& b) {
  const GemmOperand left = operand_of(a), right = operand_of(b);
  if constexpr (std::is_same_v<T, float>) {
    make_threads_fork_safe();
    const ThreadCountGuard threads;
    const dnnl_status_t status =
        dnnl_sgemm(left.is_row_major ? 'N' : 'T', right.is_row_major ? 'N' : 'T', c.rows, c.cols, a.cols, -1, a.data,
                   left.leading, b.data, right.leading, 1, c.data, c.down);
    if (status != dnnl_success) fail("linalg", "oneDNN failed with status ", static_cast<int>(status));
  } else {
    constexpr DType kType = !math::kIsComplex<T> ? kFloat64 : sizeof(T) == 8 ? kComplex64 : kComplex128;
    const auto terms = std::make_unique_for_overwrite<T[]>(c.rows * c.cols);
    for_host_isa(baseline::gemm, avx2::gemm,
                 avx512::gemm)({kType, c.rows, c.cols, a.cols, left, right, {terms.get(), c.cols, true}});
    for (int64_t i = 0; i < c.rows; ++i) {
      T* row = &c(i, 0);
      for (int64_t j = 0; j < c.cols; ++j) row[j] = row[j] - terms[i * c.cols + j];
    }
  }
}

// Forward substitution on a row-major copy of a few columns at a time, which vectorizes whatever x's order is.
template <class T>
void substitute_forward(Block<T> a, Block<T> x, bool unit) {
  constexpr int64_t kWidth = 32;
  T rows[kLeaf][kWidth];
  for (int64_t first = 0; first < x.cols; first += kWidth) {
    const int64_t width = std::min(kWidth, x.cols - first);
    for (int64_t i = 0; i < x.rows; ++i) {
      T* __restrict row = rows[i];
      for (int64_t j = 0; j < width; ++j) row[j] = x(i, first + j);
      for (int64_t k = 0; k < i; ++k) {
        const T weight = a(i, k);
        for (int64_t j = 0; j < width; ++j) row[j] = row[j] - weight * rows[k][j];
      }
      if (!unit) {
        const T pivot = a(i, i);
        for (int64_t j = 0; j < width; ++j) row[j] = row[j] / pivot;
      }
      for (int64_t j = 0; j < width; ++j) x(i, first + j) = row[j];
    }
  }
}

// The same for a few columns, one by one.
template <class T>
void substitute_columns(const Block<T>& a, const Block<T>& x, bool unit) {
  for (int64_t j = 0; j < x.cols; ++j) {
    for (int64_t i = 0; i < x.rows; ++i) {
      T rest = x(i, j);
      for (int64_t k = 0; k < i; ++k) rest = rest - a(i, k) * x(k, j);
      x(i, j) = unit ? rest : rest / a(i, i);
    }
  }
}

template <class T>
void solve_leaf(Block<T> a, Block<T> x, bool upper, bool unit) {
  if (upper) {
    // Read backwards, an upper triangle is a lower one.
    a = {&a(a.rows - 1, a.cols - 1), a.rows, a.cols, -a.down, -a.across};
    x = {&x(x.rows - 1, 0), x.rows, x.cols, -x.down, x.across};
  }
  if (x.cols < 8) return substitute_columns(a, x, unit);
  constexpr int64_t kColumnsPerTask = 64;
  parallel_for(ceil_div(x.cols, kColumnsPerTask), a.rows * a.rows * kColumnsPerTask / 4,
               [&](int64_t first, int64_t last) {
                 const int64_t start = first * kColumnsPerTask;
                 vectorized<substitute_forward<T>>()(
                     a, x.cols_from(start, std::min(last * kColumnsPerTask, x.cols) - start), unit);
               });
}

}  // namespace

template <class T>
void subtract_product(const Block<T>& c, const Block<T>& a, const Block<T>& b) {
  if (!operand_of(c).is_row_major) return subtract_product(c.transposed(), b.transposed(), a.transposed());
  constexpr int64_t kPanel = 256;
  const int64_t down = ceil_div(c.rows, kPanel), across = ceil_div(c.cols, kPanel);
  parallel_for(down * across, std::min(c.rows, kPanel) * std::min(c.cols, kPanel) * a.cols / 8,
               [&](int64_t first, int64_t last) {
                 for (int64_t task = first; task < last; ++task) {
                   const int64_t row = task / across * kPanel, col = task % across * kPanel;
                   const int64_t rows = std::min(kPanel, c.rows - row), cols = std::min(kPanel, c.cols - col);
                   subtract_panel(c.rows_from(row, rows).cols_from(col, cols), a.rows_from(row, rows),
                                  b.cols_from(col, cols));
                 }
               });
}

template <class T>
void solve_in_place(const Block<T>& a, const Block<T>& x, bool upper, bool unit) {
  if (a.rows <= kLeaf) return solve_leaf(a, x, upper, unit);
  const int64_t side = half_of(a.rows);
  const Quarters parts(a, side);
  const Block<T> top = x.rows_from(0, side), bottom = x.rows_from(side, x.rows - side);
  const Block<T>&first = upper ? bottom : top, &second = upper ? top : bottom;
  solve_in_place(upper ? parts.bottom_right : parts.top_left, first, upper, unit);
  subtract_product(second, upper ? parts.top_right : parts.bottom_left, first);
  solve_in_place(upper ? parts.top_left : parts.bottom_right, second, upper, unit);
}

#define WEFT_INSTANTIATE(T)                                                          \
  template void subtract_product(const Block<T>&, const Block<T>&, const Block<T>&); \
  template void solve_in_place(const Block<T>&, const Block<T>&, bool, bool);
WEFT_INSTANTIATE(float)
WEFT_INSTANTIATE(double)
WEFT_INSTANTIATE(math::Complex<float>)
WEFT_INSTANTIATE(math::Complex<double>)
#undef WEFT_INSTANTIATE

}  // namespace weft::linalg::cpu
