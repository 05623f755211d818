#pragma once

// What the CPU's recursive factorizations are made of. They leave most of their work to subtract_product().

#include "weft/core/primitive.h"
#include "weft/kernels/cpu/parallel.h"
#include "weft/kernels/scalar_math.h"

namespace weft::linalg::cpu {

// Part of a row- or column-major matrix.
template <class T>
struct Block {
  static Block column_major(T* data, int64_t rows, int64_t cols) { return {data, rows, cols, 1, rows}; }

  T& operator()(int64_t row, int64_t col) const { return data[row * down + col * across]; }
  Block rows_from(int64_t first, int64_t count) const { return {data + first * down, count, cols, down, across}; }
  Block cols_from(int64_t first, int64_t count) const { return {data + first * across, rows, count, down, across}; }
  Block transposed() const { return {data, cols, rows, across, down}; }

  T* data;
  int64_t rows, cols, down, across;
};

// A block cut after `side` rows and columns.
template <class T>
struct Quarters {
  Quarters(const Block<T>& a, int64_t side)
      : top_left(a.rows_from(0, side).cols_from(0, side)),
        top_right(a.rows_from(0, side).cols_from(side, a.cols - side)),
        bottom_left(a.rows_from(side, a.rows - side).cols_from(0, side)),
        bottom_right(a.rows_from(side, a.rows - side).cols_from(side, a.cols - side)) {}

  Block<T> top_left, top_right, bottom_left, bottom_right;
};

// Plain loops take blocks of up to this many columns.
inline constexpr int64_t kLeaf = 32;

// Where to cut a size that is above kLeaf, so that most blocks are whole vectors.
inline int64_t half_of(int64_t size) { return (size / 2 + 15) / 16 * 16; }

// c -= a @ b, on all threads if it is large.
template <class T>
void subtract_product(const Block<T>& c, const Block<T>& a, const Block<T>& b);

// x = A^-1 x, for one triangle of A.
template <class T>
void solve_in_place(const Block<T>& a, const Block<T>& x, bool upper, bool unit);

// Calls body(launch, i) for each of `count` matrices, which cost about `work` operations each, on all threads.
template <class Body>
std::unique_ptr<Executable> for_each_matrix(int64_t count, int64_t work, Body body) {
  struct Batch final : Executable {
    Batch(int64_t count, int64_t work, Body&& body) : count(count), work(work), body(std::move(body)) {}
    std::string_view backend() const override { return "eigen"; }
    void launch(const Launch& launch) const override {
      kernels::cpu::parallel_for(count, work + 256, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) body(launch, i);
      });
    }
    int64_t count, work;
    Body body;
  };
  return std::make_unique<Batch>(count, work, std::move(body));
}

// Calls prepare(T()) with the type of the first input's elements. Weft's Complex, unlike the standard one, vectorizes.
template <template <class> class Complex = math::Complex, class Prepare>
std::unique_ptr<Executable> with_element_type(const Signature& signature, const Prepare& prepare) {
  switch (signature.inputs[0].dtype) {
    case kFloat32: return prepare(0.0F);
    case kFloat64: return prepare(0.0);
    case kComplex64: return prepare(Complex<float>());
    default: return prepare(Complex<double>());
  }
}

}  // namespace weft::linalg::cpu
