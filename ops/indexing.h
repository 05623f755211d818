#pragma once

// Reading and writing at positions that tensors give. An index out of range is an error: at once on the CPU, and on
// a GPU at the next host read, where the bad element is meanwhile read as 0 or not written.

#include <variant>

#include "weft/core/tensor.h"

namespace weft {

// One entry of a NumPy-style index: an integer, a Slice, kEllipsis, kNewAxis, an integer tensor or a bool mask.
//
//   x[0, Slice(1, -1), kEllipsis];           // x[0, 1:-1, ...], a view
//   x.index({rows, cols});                   // x[rows, cols], a copy
//   x.index_put_({x < 0}, 0);                // x[x < 0] = 0
class Index {
 public:
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Index(T position) : value_(static_cast<int64_t>(position)) {}
  Index(Slice range) : value_(range) {}
  Index(IndexMarker marker) : value_(marker) {}
  Index(Tensor positions) : value_(std::move(positions)) {}

  // Null unless the entry is a T.
  template <class T>
  const T* get() const {
    return std::get_if<T>(&value_);
  }

 private:
  std::variant<int64_t, Slice, IndexMarker, Tensor> value_;
};

// out[i][j] = x[index[i][j]][j] for dim 0, and so on.
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);
// A copy of x with out[index[i][j]][j] = source[i][j], or +=, for dim 0. Of two writes to one place, either may win.
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);
Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

// Whole slices along `dim`, by a 1-d index: those of x, or a copy of x with alpha * source added to them.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha = 1);

// The sizes of these two results depend on the data, so on a GPU they wait for it.
// The coordinates of the elements that are not zero, one row each.
Tensor nonzero(const Tensor& x);
// The elements where the mask holds, after broadcasting.
Tensor masked_select(const Tensor& x, const Tensor& mask);

// int64, with a last dimension of `classes` that is 1 at each index.
Tensor one_hot(const Tensor& index, int64_t classes);

}  // namespace weft
