// Tensor::index and index_put_: PyTorch's subscripts, as a view followed by a Lookup.

#include "weft/ops/creation.h"
#include "weft/ops/indexing.h"
#include "weft/ops/lookup.h"
#include "weft/ops/making.h"
#include "weft/ops/views.h"

namespace weft {
namespace {

bool is_mask(const Index& index) {
  const auto* tensor = index.get<Tensor>();
  return tensor != nullptr && tensor->defined() && tensor->dtype() == kBool;
}

int dims_taken_by(const Index& index) {
  if (index.get<IndexMarker>() != nullptr) return 0;
  return is_mask(index) ? index.get<Tensor>()->dim() : 1;
}

class Subscript {
 public:
  Subscript(const char* op, const Tensor& x, List<Index> indices) : op_(op), view_(x) {
    check_defined(op, x);
    int spare = x.dim(), ellipses = 0;
    for (const Index& index : indices) spare -= dims_taken_by(index);
    if (spare < 0) fail(op, "too many indices for shape ", x.sizes());
    int dim = 0;
    for (const Index& index : indices) {
      if (const auto* position = index.get<int64_t>()) {
        view_ = view_.select(dim, *position);
      } else if (const auto* range = index.get<Slice>()) {
        view_ = view_.slice(dim++, range->start, range->end, range->step);
      } else if (const auto* tensor = index.get<Tensor>()) {
        if (!is_mask(index)) check_index(op, x, *tensor);
        if (is_mask(index)) check_mask(*tensor, dim);
        tensors_.emplace_back(dim, *tensor);
        dim += is_mask(index) ? std::max(tensor->dim(), 1) : 1;
      } else if (*index.get<IndexMarker>() == kNewAxis) {
        view_ = view_.unsqueeze(dim++);
      } else {
        if (++ellipses > 1) fail(op, "an index can have only one ellipsis");
        dim += spare;
      }
    }
  }

  // What the integers, slices and markers select.
  const Tensor& view() const { return view_; }
  bool has_tensors() const { return !tensors_.empty(); }

  // If the only tensor is a mask: that mask, in a shape that broadcasts to the view.
  Tensor only_mask() const {
    const auto& [dim, mask] = tensors_[0];
    if (tensors_.size() > 1 || mask.dtype() != kBool) return {};
    return mask.view(mask.sizes() + Shape::filled(view_.dim() - dim - mask.dim(), 1));
  }

  Lookup lookup() const {
    Lookup lookup{.op = op_, .wraps = true};
    for (auto [dim, tensor] : tensors_) {
      const bool masks = tensor.dtype() == kBool;
      for (const Tensor& index :
           masks ? unbind(nonzero(tensor.dim() == 0 ? tensor.view({1}) : tensor), 1) : std::vector{tensor}) {
        lookup.indexed.push_back(dim++);
        lookup.indices.push_back(index);
      }
    }
    Shape picked;
    for (const Tensor& index : lookup.indices) picked = broadcast_shapes(op_, picked, index.sizes());
    for (int dim = 0; dim < view_.dim(); ++dim) {
      if (std::ranges::contains(lookup.indexed, dim)) continue;
      lookup.followed.push_back(dim);
      lookup.sizes.push_back(view_.sizes()[dim]);
    }
    // The picked dimensions replace neighbouring indexed ones in place, and otherwise come first.
    // A 0-d index counts as an integer, whose dimension is simply gone.
    Shape places;
    for (int i = 0; i < lookup.indexed.size(); ++i) {
      if (lookup.indices[i].dim() > 0) places.push_back(lookup.indexed[i] - i);
    }
    const int place = !places.empty() && places[0] == places.back() ? static_cast<int>(places[0]) : 0;
    for (Tensor& index : lookup.indices)
      index = index.view(index.sizes() + Shape::filled(lookup.sizes.size() - place, 1));
    for (int dim = 0; dim < picked.size(); ++dim) {
      lookup.followed.insert(place + dim, Lookup::kNoDim);
      lookup.sizes.insert(place + dim, picked[dim]);
    }
    return lookup;
  }

 private:
  void check_mask(const Tensor& mask, int dim) {
    check_same_device(op_, view_, mask);
    const Shape covered = view_.sizes().slice(dim, dim + mask.dim());
    if (mask.sizes() != covered)
      fail(op_, "a mask of shape ", mask.sizes(), " cannot index dimensions of shape ", covered);
    if (mask.dim() == 0) view_ = view_.unsqueeze(dim);
  }

  const char* op_;
  Tensor view_;
  // Each with the first dimension of the view that it indexes.
  std::vector<std::pair<int, Tensor>> tensors_;
};

Tensor values_for(const Tensor& x, const Operand& values, const Shape& sizes) {
  if (!values.is_tensor()) {
    check_fits("index_put_", values.scalar(), x.dtype());
    return full({}, values.scalar(), x.options());
  }
  check_same_device("index_put_", x, values.tensor());
  Tensor fitted = values.tensor().to(x.dtype());
  while (fitted.dim() > sizes.size() && fitted.size(0) == 1) fitted = fitted.squeeze(0);
  if (!broadcasts_to(fitted.sizes(), sizes))
    fail("index_put_", "shape ", values.tensor().sizes(), " does not broadcast to ", sizes);
  return fitted;
}

}  // namespace

Tensor Tensor::index(List<Index> indices) const {
  const Subscript subscript("index", *this, indices);
  return subscript.has_tensors() ? take(subscript.view(), subscript.lookup()) : subscript.view();
}

const Tensor& Tensor::index_put_(List<Index> indices, const Operand& values, bool accumulate) const {
  const Subscript subscript("index_put_", *this, indices);
  const Tensor& view = subscript.view();
  if (!subscript.has_tensors()) {
    const Tensor fitted = values_for(view, values, view.sizes());
    accumulate ? view.add_(fitted) : view.copy_(fitted);
  } else if (const Tensor mask = subscript.only_mask(); mask.defined() && !values.is_tensor() && !accumulate) {
    view.masked_fill_(mask, values);  // Needs no count, and so no wait for a GPU.
  } else {
    const Lookup lookup = subscript.lookup();
    put_in_place(view, lookup, values_for(view, values, lookup.sizes), accumulate);
  }
  return *this;
}

}  // namespace weft
