// LU, Cholesky and triangular solves. Each works by halves, down to blocks that plain loops take.

#include <numeric>

#include "weft/kernels/cpu/isa.h"
#include "weft/linalg/backends.h"
#include "weft/linalg/cpu/block.h"

namespace weft::linalg::cpu {
namespace {

using kernels::cpu::vectorized;

template <class T>
auto real_part(T x) {
  if constexpr (math::kIsComplex<T>) {
    return x.re;
  } else {
    return x;
  }
}

// LAPACK and cuSOLVER rank complex pivots by |re| + |im|.
template <class T>
auto pivot_rank(T x) {
  if constexpr (math::kIsComplex<T>) {
    return std::abs(x.re) + std::abs(x.im);
  } else {
    return std::abs(x);
  }
}

template <class T>
void subtract_multiple(T* __restrict to, const T* __restrict from, T weight, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = to[i] - from[i] * weight;
}

template <class T>
int64_t best_pivot(const T* column, int64_t first, int64_t end) {
  int64_t best = first;
  auto largest = pivot_rank(column[first]);
  for (int64_t i = first + 1; i < end; ++i) {
    const auto rank = pivot_rank(column[i]);
    best = rank > largest ? i : best;
    largest = rank > largest ? rank : largest;
  }
  // A column of zeros and NaNs is not singular.
  for (int64_t i = first; largest == 0 && i < end; ++i) {
    if (std::isnan(pivot_rank(column[i]))) return i;
  }
  return best;
}

template <class T>
void factor_lu_leaf(Block<T> a, int32_t* pivots) {
  for (int64_t k = 0; k < a.cols; ++k) {
    T* column = &a(0, k);
    if (pivots != nullptr) {
      const int64_t best = best_pivot(column, k, a.rows);
      pivots[k] = static_cast<int32_t>(best + 1);
      for (int64_t j = 0; j < a.cols; ++j) std::swap(a(k, j), a(best, j));
    }
    if (const T pivot = column[k]; !(pivot == T{}) || pivots == nullptr) {
      for (int64_t i = k + 1; i < a.rows; ++i) column[i] = column[i] / pivot;
    }
    for (int64_t j = k + 1; j < a.cols; ++j) subtract_multiple(&a(k, j) + 1, column + k + 1, a(k, j), a.rows - k - 1);
  }
}

template <class T>
void swap_rows(const Block<T>& a, const int32_t* pivots, int64_t count) {
  if (pivots == nullptr) return;
  kernels::cpu::parallel_for(a.cols, count, [&](int64_t first, int64_t last) {
    for (int64_t j = first; j < last; ++j) {
      for (int64_t k = 0; k < count; ++k) std::swap(a(k, j), a(pivots[k] - 1, j));
    }
  });
}

template <class T>
void factor_lu(const Block<T>& a, int32_t* pivots) {
  if (a.cols <= std::min(a.rows, a.rows <= kLeaf ? kLeaf : kLeaf / 2))
    return vectorized<factor_lu_leaf<T>>()(a, pivots);
  const int64_t side = a.cols > a.rows ? a.rows : half_of(a.cols), rest = std::min(a.rows, a.cols) - side;
  const Quarters parts(a, side);
  factor_lu(a.cols_from(0, side), pivots);
  swap_rows(a.cols_from(side, a.cols - side), pivots, side);
  solve_in_place(parts.top_left, parts.top_right, /*upper=*/false, /*unit=*/true);
  if (rest == 0) return;
  subtract_product(parts.bottom_right, parts.bottom_left, parts.top_right);
  int32_t* later = pivots == nullptr ? nullptr : pivots + side;
  factor_lu(parts.bottom_right, later);
  swap_rows(parts.bottom_left, later, rest);
  for (int64_t k = 0; later != nullptr && k < rest; ++k) later[k] += static_cast<int32_t>(side);
}

template <class T>
int32_t first_zero_pivot(const Block<T>& lu) {
  for (int64_t k = 0; k < std::min(lu.rows, lu.cols); ++k) {
    if (lu(k, k) == T{}) return static_cast<int32_t>(k + 1);
  }
  return 0;
}

template <class T>
void factor_cholesky_leaf(Block<T> a, int64_t* failure) {
  for (int64_t k = 0; k < a.cols; ++k) {
    T* column = &a(k, k);
    for (int64_t j = 0; j < k; ++j) subtract_multiple(column, &a(k, j), math::conjugate(a(k, j)), a.rows - k);
    if (!(real_part(column[0]) > 0)) {
      *failure = k + 1;
      return;
    }
    const T root = column[0] = math::cast<T>(std::sqrt(real_part(column[0])));
    for (int64_t i = 1; i < a.rows - k; ++i) column[i] = column[i] / root;
  }
}

template <class T>
void copy_adjoint(const Block<T>& to, const Block<T>& from) {
  // A strip's rows stay in the cache while it is read across.
  constexpr int64_t kStrip = 16;
  for (int64_t first = 0; first < to.cols; first += kStrip) {
    for (int64_t i = 0; i < to.rows; ++i) {
      for (int64_t j = first; j < std::min(first + kStrip, to.cols); ++j) to(i, j) = math::conjugate(from(j, i));
    }
  }
}

// subtract_product() that skips most of the upper triangle.
template <class T>
void subtract_lower(const Block<T>& c, const Block<T>& a, const Block<T>& b) {
  if (c.rows <= 8 * kLeaf) return subtract_product(c, a, b);
  const int64_t side = half_of(c.rows), rest = c.rows - side;
  const Quarters parts(c, side);
  subtract_lower(parts.top_left, a.rows_from(0, side), b.cols_from(0, side));
  subtract_product(parts.bottom_left, a.rows_from(side, rest), b.cols_from(0, side));
  subtract_lower(parts.bottom_right, a.rows_from(side, rest), b.cols_from(side, rest));
}

// Returns the order of the first leading minor that is not positive, or 0.
template <class T>
int64_t factor_cholesky(const Block<T>& a) {
  int64_t failure = 0;
  if (a.rows <= kLeaf) {
    vectorized<factor_cholesky_leaf<T>>()(a, &failure);
    return failure;
  }
  const int64_t side = half_of(a.rows);
  const Quarters parts(a, side);
  failure = factor_cholesky(parts.top_left);
  if (failure != 0) return failure;
  copy_adjoint(parts.top_right, parts.bottom_left);
  solve_in_place(parts.top_left, parts.top_right, /*upper=*/false, /*unit=*/false);
  copy_adjoint(parts.bottom_left, parts.top_right);
  subtract_lower(parts.bottom_right, parts.bottom_left, parts.top_right);
  failure = factor_cholesky(parts.bottom_right);
  return failure == 0 ? 0 : side + failure;
}

template <class T>
Block<T> dense_matrix(const Launch& launch, int64_t number, int64_t rows, int64_t cols) {
  return Block<T>::column_major(launch.operand<T>(1) + number * rows * cols, rows, cols);
}

}  // namespace

std::unique_ptr<Executable> prepare_lu(const Signature& signature) {
  const Matrices a(signature.inputs[0].layout);
  const int64_t rows = a.rows, cols = a.cols, steps = std::min(rows, cols);
  return with_element_type(signature, [&]<class T>(T) {
    return for_each_matrix(a.count, rows * cols * steps, [=](const Launch& launch, int64_t i) {
      const Block<T> matrix = dense_matrix<T>(launch, i, rows, cols);
      int32_t* pivots = launch.operand<int32_t>(2);
      factor_lu(matrix, pivots == nullptr ? nullptr : pivots + i * steps);
      launch.operand<int32_t>(3)[i] = first_zero_pivot(matrix);
    });
  });
}

std::unique_ptr<Executable> prepare_cholesky(const Signature& signature) {
  const Matrices a(signature.inputs[0].layout);
  return with_element_type(signature, [&]<class T>(T) {
    return for_each_matrix(a.count, a.rows * a.rows * a.rows, [n = a.rows](const Launch& launch, int64_t i) {
      launch.operand<int32_t>(2)[i] = static_cast<int32_t>(factor_cholesky(dense_matrix<T>(launch, i, n, n)));
    });
  });
}

std::unique_ptr<Executable> prepare_triangular(const Signature& signature) {
  const Matrices a(signature.inputs[0].layout);
  const int64_t n = a.rows, sides = signature.outputs[0].sizes().back();
  const bool upper = signature.attributes[0] != 0, unit = signature.attributes[1] != 0;
  return with_element_type(signature, [&]<class T>(T) {
    return for_each_matrix(a.count, n * n * sides, [=](const Launch& launch, int64_t i) {
      const Block<T> stored{launch.operand<T>(0) + a.offset(i), n, n, 1, a.leading};
      solve_in_place(a.is_row_major ? stored.transposed() : stored, dense_matrix<T>(launch, i, sides, n).transposed(),
                     upper, unit);
    });
  });
}

std::unique_ptr<Executable> prepare_row_order(const Signature& signature) {
  const Matrices orders(signature.outputs[0].layout);
  const int64_t rows = orders.rows, swaps = signature.inputs[0].sizes().back();
  const bool inverse = signature.attributes[0] != 0;
  return for_each_matrix(orders.count, rows, [=](const Launch& launch, int64_t i) {
    int32_t* order = launch.operand<int32_t>(1) + i * rows;
    std::iota(order, order + rows, 0);
    for (int64_t step = 0; step < swaps; ++step) {
      const int64_t k = inverse ? swaps - 1 - step : step, pivot = launch.operand<int32_t>(0)[i * swaps + k];
      if (pivot >= 1 && pivot <= rows) std::swap(order[k], order[pivot - 1]);
    }
  });
}

}  // namespace weft::linalg::cpu
