#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "weft/core/format.h"

namespace weft {

// The most dimensions that a tensor may have.
inline constexpr int kMaxRank = 16;

// One integer per dimension: sizes, strides or an order. It never allocates.
class Shape {
 public:
  using value_type = int64_t;
  using const_iterator = const int64_t*;

  Shape() = default;
  Shape(std::initializer_list<int64_t> values) : Shape(std::span(values)) {}
  Shape(const std::vector<int64_t>& values) : Shape(std::span(values)) {}
  Shape(std::span<const int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }
  // `rank` copies of `value`.
  static Shape filled(int rank, int64_t value) {
    Shape shape;
    while (shape.rank_ < rank) shape.push_back(value);
    return shape;
  }

  // As in std::vector: positions are not checked, and do not count from the end.
  int size() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  int64_t operator[](int64_t dim) const { return values_[dim]; }
  int64_t& operator[](int64_t dim) { return values_[dim]; }
  int64_t back() const { return values_[rank_ - 1]; }
  int64_t& back() { return values_[rank_ - 1]; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + rank_; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + rank_; }

  // Growing past kMaxRank throws.
  void push_back(int64_t value) {
    if (rank_ == kMaxRank) too_many_dimensions();
    values_[rank_++] = value;
  }
  void insert(int dim, int64_t value) {
    push_back(value);
    std::rotate(begin() + dim, end() - 1, end());
  }
  void erase(int dim) {
    std::rotate(begin() + dim, begin() + dim + 1, end());
    --rank_;
  }

  // Entries [first, last).
  Shape slice(int first, int last) const { return {std::span(begin() + first, begin() + last)}; }
  // A copy with one entry changed.
  Shape with(int dim, int64_t value) const {
    Shape copy = *this;
    copy[dim] = value;
    return copy;
  }
  // Of sizes, this is the number of elements.
  int64_t product() const {
    int64_t product = 1;
    for (const int64_t value : *this) product *= value;
    return product;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    for (int dim = 0; dim < a.rank_; ++dim) {
      if (a[dim] != b[dim]) return false;
    }
    return true;
  }
  // Concatenation.
  friend Shape operator+(Shape a, const Shape& b) {
    for (const int64_t value : b) a.push_back(value);
    return a;
  }

 private:
  [[noreturn]] static void too_many_dimensions();

  int rank_ = 0;
  std::array<int64_t, kMaxRank> values_{};
};

// Prints as "(2, 3)".
std::ostream& operator<<(std::ostream& out, const Shape& shape);

// A dimension in [0, rank), from one that may count from the end. A 0-d tensor accepts 0 and -1.
int wrap_dim(std::string_view op, int64_t dim, int rank);

// The shape that both broadcast to.
Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);
// Whether `from` can be expanded to `to`, leaving `to` as it is.
bool broadcasts_to(const Shape& from, const Shape& to);

// A set of dimensions: bit d stands for dimension d.
using DimMask = uint32_t;
constexpr bool has_dim(DimMask mask, int dim) { return (mask >> dim & 1U) != 0; }
constexpr DimMask all_dims(int rank) { return (1U << rank) - 1; }

// The dimensions that an op acts on: one, several, or by default all.
class Dims {
 public:
  Dims() = default;
  Dims(int64_t dim) : dims_{dim} {}
  Dims(std::initializer_list<int64_t> dims) : dims_(dims) {}
  Dims(const Shape& dims) : dims_(dims) {}
  Dims(const std::vector<int64_t>& dims) : dims_(dims) {}

  // Throws, naming `op`, for a dimension that is out of range or repeated.
  DimMask mask(std::string_view op, int rank) const;

 private:
  Shape dims_;
};

// `sizes` with the masked dimensions set to 1, or removed.
Shape reduced_sizes(const Shape& sizes, DimMask mask, bool keepdim);
// The product of the masked sizes.
int64_t reduced_count(const Shape& sizes, DimMask mask);

}  // namespace weft

template <>
struct std::formatter<weft::Shape> : weft::StreamFormatter {};
