#pragma once

// Views and writes in place. A write through a view becomes part of the history of the view's base, and the base's
// other views then derive theirs again.

#include "weft/core/tensor.h"

namespace weft::autograd {

// The tensor that `tensor` is a view of, or else itself.
const Tensor& base_of(const Tensor& tensor);

// A view of x's storage. The caller records its gradient.
Tensor view_of(const Tensor& x, const Layout& layout);

// Part of a tensor: where `part` lies when the tensor has the layout `whole`.
struct Region {
  Layout whole, part;
};

// The region's elements of a tensor of the whole's sizes. Differentiable.
Tensor extract(const Tensor& whole, const Region& region);
// Zeros of the whole's sizes, with `part` added into the region. Differentiable.
Tensor embed(const Tensor& part, const Region& region);

// Gives a view a new edge, to its base's present history.
void rederive_view(const Tensor& view);

// Throws if `target` may not be written with values computed from `sources`, of which some may be undefined.
// Returns whether the write belongs on the tape.
bool check_write(const char* op, const Tensor& target, List<std::reference_wrapper<const Tensor>> sources);

// Puts on the tape that `target` now holds `source`, broadcast and converted; or constants, if that is undefined.
void record_write(const char* op, const Tensor& target, const Tensor& source);

}  // namespace weft::autograd
