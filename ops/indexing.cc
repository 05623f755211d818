#include "weft/ops/indexing.h"

#include <numeric>

#include "weft/kernels/formula.h"
#include "weft/kernels/nonzero.h"
#include "weft/ops/creation.h"
#include "weft/ops/lookup.h"
#include "weft/ops/making.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/reduce.h"

namespace weft {
namespace {

using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

constexpr Formula kOneHot("one_hot", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const Expr index = b.load(0, b.input(0).strides() + Shape{0});
  b.store(0, checked_index(index, b.constant(b.sizes().back(), kInt64)) == b.index(b.sizes().size() - 1));
});

// PyTorch treats a 0-d tensor as one of shape (1) here.
Tensor at_least_1d(const Tensor& x) { return x.dim() == 0 ? x.unsqueeze(0) : x; }

Lookup along(const char* op, const Shape& sizes, int dim, Tensor index) {
  Shape followed = sizes;
  std::ranges::iota(followed, 0);
  return {op, sizes, followed.with(dim, Lookup::kNoDim), {dim}, {std::move(index)}};
}

Lookup by_element(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  check_same_device(op, x, index);
  const int at = wrap_dim(op, dim, x.dim());
  const Shape whole = x.dim() == 0 ? Shape{1} : x.sizes(), sizes = index.dim() == 0 ? Shape{1} : index.sizes();
  // As in PyTorch, an empty index may have any shape and dtype.
  if (index.numel() == 0)
    return {op, sizes, Shape::filled(sizes.size(), Lookup::kNoDim), {at}, {empty(sizes, {kInt64, x.device()})}};
  check_index(op, x, index);
  bool fits = sizes.size() == whole.size();
  for (int d = 0; fits && d < sizes.size(); ++d) fits = d == at || sizes[d] <= whole[d];
  if (!fits)
    fail(op, "an index of shape ", index.sizes(), " does not fit shape ", x.sizes(), " outside dimension ", at);
  return along(op, sizes, at, index);
}

Lookup by_slice(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  check_index(op, x, index);
  const int at = wrap_dim(op, dim, x.dim());
  if (index.dim() > 1) fail(op, "the index must be 1-d, but has shape ", index.sizes());
  if (x.dim() == 0 && index.numel() != 1) fail(op, "a 0-d tensor takes one index, but got ", index.numel());
  const Shape sizes = x.dim() == 0 ? Shape{1} : x.sizes().with(at, index.numel());
  return along(op, sizes, at,
               at + 1 == sizes.size() ? index : index.view(Shape::filled(sizes.size() - at, 1).with(0, index.numel())));
}

// The corner of `source` that the index covers.
Tensor elements_for(const Lookup& lookup, const Tensor& x, const Tensor& source) {
  check_same_kind(lookup.op, x, source);
  if (lookup.sizes.product() == 0) return source.flatten().narrow(0, 0, 0).view(lookup.sizes);
  Tensor corner = at_least_1d(source);
  if (corner.dim() != lookup.sizes.size() || !std::ranges::equal(lookup.sizes, corner.sizes(), std::less_equal())) {
    fail(lookup.op, "a source of shape ", source.sizes(), " does not cover an index of shape ", lookup.sizes);
  }
  for (int dim = 0; dim < corner.dim(); ++dim) {
    if (corner.sizes()[dim] != lookup.sizes[dim]) corner = corner.narrow(dim, 0, lookup.sizes[dim]);
  }
  return corner;
}

const Tensor& slices_for(const Lookup& lookup, const Tensor& x, const Tensor& source) {
  check_same_kind(lookup.op, x, source);
  if (at_least_1d(source).sizes() != lookup.sizes)
    fail(lookup.op, "the source must have shape ", lookup.sizes, ", but has ", source.sizes());
  return source;
}

Tensor shaped_as(const Tensor& result, const Tensor& model) { return model.dim() == 0 ? result.view({}) : result; }

Tensor scattered(const char* op, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, bool add) {
  const Lookup lookup = by_element(op, x, dim, index);
  return shaped_as(put(at_least_1d(x), lookup, elements_for(lookup, x, source), add), x);
}

}  // namespace

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  const Lookup lookup = by_element("gather", x, dim, index);
  return shaped_as(take(at_least_1d(x), lookup), index);
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  return scattered("scatter", x, dim, index, source, false);
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  return scattered("scatter_add", x, dim, index, source, true);
}

const Tensor& Tensor::scatter_add_(int64_t dim, const Tensor& index, const Tensor& source) const {
  const Lookup lookup = by_element("scatter_add_", *this, dim, index);
  put_in_place(at_least_1d(*this), lookup, elements_for(lookup, *this, source), true);
  return *this;
}

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  const Lookup lookup = by_slice("index_select", x, dim, index);
  return shaped_as(take(at_least_1d(x), lookup), x);
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha) {
  const Lookup lookup = by_slice("index_add", x, dim, index);
  const Tensor& slices = slices_for(lookup, x, source);
  const Tensor scaled = alpha.to<std::complex<double>>() == 1.0 ? slices : slices * alpha;
  if (scaled.dtype() != x.dtype()) fail("index_add", "alpha ", alpha, " does not fit in ", x.dtype());
  return shaped_as(put(at_least_1d(x), lookup, scaled, true), x);
}

const Tensor& Tensor::index_add_(int64_t dim, const Tensor& index, const Tensor& source) const {
  const Lookup lookup = by_slice("index_add_", *this, dim, index);
  put_in_place(at_least_1d(*this), lookup, slices_for(lookup, *this, source), true);
  return *this;
}

Tensor nonzero(const Tensor& x) {
  check_defined("nonzero", x);
  return kernels::true_coordinates(x.to(kBool).contiguous());
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  check_same_device("masked_select", x, mask);
  if (mask.dtype() != kBool) fail("masked_select", "the mask must be bool, but is ", mask.dtype());
  const Shape sizes = broadcast_shapes("masked_select", x.sizes(), mask.sizes());
  return index_select(x.expand(sizes).flatten(), 0, nonzero(mask.expand(sizes).flatten()).squeeze(1));
}

Tensor one_hot(const Tensor& index, int64_t classes) {
  check_index("one_hot", index, index);
  if (classes <= 0) fail("one_hot", "the number of classes must be positive, but is ", classes);
  Tensor out = allocate("one_hot", index.sizes() + Shape{classes}, kInt64, index.device());
  submit({kOneHot, {index}, {out}});
  return out;
}

}  // namespace weft
