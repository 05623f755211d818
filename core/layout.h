#pragma once

#include <optional>

#include "weft/core/shape.h"

namespace weft {

// Where a tensor's elements lie in its storage, counted in elements. Strides are never negative, and the stride of
// a dimension of size 1 means nothing.
struct Layout {
  Shape sizes;
  Shape strides;
  int64_t offset = 0;

  // One past the last element's position; `offset` if there are none.
  int64_t end() const;
  // Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const;
  // Whether they do in some order of the dimensions.
  bool is_dense() const;
  // Whether they lie exactly where these strides would put them.
  bool has_strides(const Shape& other) const;
  // Whether two elements may share a position, as in an expanded tensor.
  bool repeats_elements() const;
  // The strides that read this layout as if broadcast to `rank` dimensions.
  Shape broadcast_strides(int rank) const;
  // The strides that view the same elements under other sizes, if any do.
  std::optional<Shape> view_strides(const Shape& new_sizes) const;
  // The dimensions from the largest stride to the smallest. Those without a telling stride keep their place.
  Shape memory_order() const;
};

// Dense strides in row-major order.
Shape contiguous_strides(const Shape& sizes);
// Dense strides that lay out the dimensions in `order`, outermost first.
Shape ordered_strides(const Shape& sizes, const Shape& order);
// Dense strides with dimension 1 innermost.
Shape channels_last_strides(const Shape& sizes);

// Whether two layouts of one storage give every index the same position.
bool same_elements(const Layout& a, const Layout& b);
// Whether they share any position. It answers true in the rare case that would take long to decide.
bool overlap(const Layout& a, const Layout& b);

}  // namespace weft
