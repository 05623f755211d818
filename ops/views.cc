#include "weft/ops/views.h"

#include <numeric>
#include <utility>

#include "weft/autograd/primitives.h"
#include "weft/autograd/tape.h"
#include "weft/autograd/views.h"
#include "weft/core/tensor_factory.h"
#include "weft/ops/creation.h"
#include "weft/ops/rearrange.h"

namespace weft {
namespace {

using autograd::derived;
using autograd::view_of;

Shape infer_sizes(const char* op, Shape sizes, int64_t count) {
  const auto unknown = static_cast<int>(std::ranges::find(sizes, -1) - sizes.begin());
  const Shape known = unknown < sizes.size() ? sizes.with(unknown, 1) : sizes;
  check_sizes(op, known);
  const bool fits =
      unknown < sizes.size() ? known.product() > 0 && count % known.product() == 0 : known.product() == count;
  if (!fits) fail(op, "shape ", sizes, " does not hold exactly ", count, " elements");
  if (unknown < sizes.size()) sizes[unknown] = count / known.product();
  return sizes;
}

Tensor reshaped(const char* op, const Tensor& x, const Shape& sizes) {
  const std::optional<Shape> strides = x.layout().view_strides(sizes);
  if (!strides) return reshaped(op, x.contiguous(), sizes);
  return derived(op, view_of(x, {sizes, *strides, x.layout().offset}), x,
                 [op, sizes = x.sizes()](const Tensor& grad) { return reshaped(op, grad, sizes); });
}

Tensor permuted(const char* op, const Tensor& x, const Shape& order) {
  Layout layout = x.layout();
  Shape inverse = order;
  for (int dim = 0; dim < order.size(); ++dim) {
    layout.sizes[dim] = x.sizes()[order[dim]];
    layout.strides[dim] = x.strides()[order[dim]];
    inverse[order[dim]] = dim;
  }
  return derived(op, view_of(x, layout), x, [op, inverse](const Tensor& grad) { return permuted(op, grad, inverse); });
}

Shape unchanged_order(const char* op, const Tensor& x) {
  check_defined(op, x);
  Shape order = x.sizes();
  std::ranges::iota(order, 0);
  return order;
}

// A view of some of x's elements. `choose` edits any layout of x's sizes into that of the part.
template <class Choose>
Tensor part_of(const char* op, const Tensor& x, const Choose& choose) {
  Layout layout = x.layout();
  choose(layout);
  Tensor part = view_of(x, layout);
  if (!autograd::tracks({x})) return part;
  const Layout dense{x.sizes(), dense_strides_like(x.layout())};
  autograd::Region region{dense, dense};
  choose(region.part);
  autograd::record(op, {part}, {x}, [region](const Tensor& grad) { return autograd::embed(grad, region); });
  return part;
}

void keep_range(Layout& layout, int dim, int64_t start, int64_t length) {
  layout.sizes[dim] = length;
  if (length > 0) layout.offset += start * layout.strides[dim];
}

void drop_dim(Layout& layout, int dim) {
  layout.sizes.erase(dim);
  layout.strides.erase(dim);
}

// The pieces as one view, if they already lie side by side in memory; otherwise undefined.
Tensor rejoined(List<Tensor> pieces, int dim) {
  Layout whole = pieces[0].layout();
  if (is_grad_enabled() || whole.sizes[dim] < 2) return {};
  whole.sizes[dim] = 0;
  for (const Tensor& piece : pieces) {
    if (piece.impl().storage != pieces[0].impl().storage || !piece.layout().has_strides(whole.strides) ||
        piece.layout().offset != whole.offset + whole.sizes[dim] * whole.strides[dim])
      return {};
    whole.sizes[dim] += piece.size(dim);
  }
  return alias(pieces[0], whole);
}

// One node for all the pieces, so that backward joins their gradients instead of adding a padded copy of each.
std::vector<Tensor> pieces_of(const char* op, const Tensor& x, int dim, List<int64_t> sizes, bool drops_dim) {
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    Layout layout = x.layout();
    keep_range(layout, dim, std::exchange(start, start + size), size);
    if (drops_dim) drop_dim(layout, dim);
    pieces.push_back(view_of(x, layout));
  }
  if (pieces.empty() || !autograd::tracks({x})) return pieces;
  autograd::record(op, std::vector<TensorRef>(pieces.begin(), pieces.end()), {x},
                   [dim, drops_dim](autograd::Backward& backward) {
                     const autograd::Node& node = *autograd::running_node();
                     std::vector<Tensor> grads;
                     for (size_t piece = 0; piece < node.output_count(); ++piece) {
                       const auto& [sizes, dtype, device] = node.output(piece);
                       grads.push_back(backward.grad(piece).defined() ? backward.grad(piece)
                                                                      : zeros({}, {dtype, device}).expand(sizes));
                     }
                     const Tensor whole = drops_dim ? stack(grads, dim) : rejoined(grads, dim);
                     backward.give(0, whole.defined() ? whole : cat(grads, dim));
                   });
  return pieces;
}

std::vector<int64_t> equal_sizes(const char* op, int64_t count, int64_t size) {
  if (count > 1 << 24) fail(op, "would make ", count, " pieces, and the limit is 2^24");
  return std::vector<int64_t>(count, size);  // NOLINT(modernize-return-braced-init-list): braces would list the two
}

}  // namespace

Tensor view(const Tensor& x, const Shape& sizes) {
  check_defined("view", x);
  const Shape inferred = infer_sizes("view", sizes, x.numel());
  if (!x.layout().view_strides(inferred)) {
    fail("view", "shape ", x.sizes(), " with strides ", x.strides(), " cannot be viewed as ", inferred,
         "; use reshape");
  }
  return reshaped("view", x, inferred);
}

Tensor reshape(const Tensor& x, const Shape& sizes) {
  check_defined("reshape", x);
  return reshaped("reshape", x, infer_sizes("reshape", sizes, x.numel()));
}

Tensor flatten(const Tensor& x, int64_t start_dim, int64_t end_dim) {
  check_defined("flatten", x);
  const int first = wrap_dim("flatten", start_dim, x.dim()),
            end = std::min(wrap_dim("flatten", end_dim, x.dim()) + 1, x.dim());
  if (x.dim() > 0 && first >= end) fail("flatten", "dimension ", start_dim, " comes after dimension ", end_dim);
  const Shape& sizes = x.sizes();
  return reshaped("flatten", x,
                  sizes.slice(0, first) + Shape{sizes.slice(first, end).product()} + sizes.slice(end, x.dim()));
}

Tensor unflatten(const Tensor& x, int64_t dim, const Shape& sizes) {
  const int at = existing_dim("unflatten", x, dim);
  const Shape& all = x.sizes();
  return reshaped("unflatten", x,
                  all.slice(0, at) + infer_sizes("unflatten", sizes, all[at]) + all.slice(at + 1, x.dim()));
}

Tensor expand(const Tensor& x, const Shape& sizes) {
  check_defined("expand", x);
  Shape wanted = sizes;
  for (int dim = std::max(sizes.size() - x.dim(), 0); dim < sizes.size(); ++dim) {
    if (sizes[dim] == -1) wanted[dim] = x.sizes()[dim - sizes.size() + x.dim()];
  }
  check_sizes("expand", wanted);
  if (!broadcasts_to(x.sizes(), wanted)) fail("expand", "shape ", x.sizes(), " does not broadcast to ", sizes);
  return autograd::broadcast_to(x, wanted);
}

Tensor permute(const Tensor& x, const Shape& dims) {
  Shape order = unchanged_order("permute", x);
  if (dims.size() != x.dim()) fail("permute", dims, " is not an order of the dimensions of shape ", x.sizes());
  Dims(dims).mask("permute", x.dim());
  for (int dim = 0; dim < dims.size(); ++dim) order[dim] = wrap_dim("permute", dims[dim], x.dim());
  return permuted("permute", x, order);
}

Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1) {
  Shape order = unchanged_order("transpose", x);
  std::swap(order[wrap_dim("transpose", dim0, x.dim())], order[wrap_dim("transpose", dim1, x.dim())]);
  return permuted("transpose", x, order);
}

Tensor movedim(const Tensor& x, int64_t source, int64_t destination) {
  Shape order = unchanged_order("movedim", x);
  const int from = wrap_dim("movedim", source, x.dim()), to = wrap_dim("movedim", destination, x.dim());
  if (from != to) {
    order.erase(from);
    order.insert(to, from);
  }
  return permuted("movedim", x, order);
}

Tensor squeeze(const Tensor& x, const Dims& dims) {
  check_defined("squeeze", x);
  DimMask ones = 0;
  for (int dim = 0; dim < x.dim(); ++dim) ones |= x.sizes()[dim] == 1 ? 1U << dim : 0;
  return reshaped("squeeze", x, reduced_sizes(x.sizes(), ones & dims.mask("squeeze", x.dim()), false));
}

Tensor unsqueeze(const Tensor& x, int64_t dim) {
  check_defined("unsqueeze", x);
  Shape sizes = x.sizes();
  sizes.insert(wrap_dim("unsqueeze", dim, x.dim() + 1), 1);
  return reshaped("unsqueeze", x, sizes);
}

Tensor select(const Tensor& x, int64_t dim, int64_t index) {
  const int at = existing_dim("select", x, dim);
  const int64_t size = x.sizes()[at];
  if (index < -size || index >= size)
    fail("select", "index ", index, " is out of range for dimension ", at, " of shape ", x.sizes());
  return part_of("select", x, [&](Layout& layout) {
    keep_range(layout, at, index < 0 ? index + size : index, 1);
    drop_dim(layout, at);
  });
}

Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length) {
  const int at = existing_dim("narrow", x, dim);
  const int64_t size = x.sizes()[at], first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || first > size - length) {
    fail("narrow", length, " elements from ", start, " are out of range for dimension ", at, " of shape ", x.sizes());
  }
  return part_of("narrow", x, [&](Layout& layout) { keep_range(layout, at, first, length); });
}

Tensor slice(const Tensor& x, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) {
  const int at = existing_dim("slice", x, dim);
  if (step <= 0) fail("slice", "the step must be positive, but is ", step, "; flip() reverses a dimension");
  const int64_t size = x.sizes()[at];
  const auto bound = [&](int64_t given) { return std::clamp<int64_t>(given < 0 ? given + size : given, 0, size); };
  const int64_t first = bound(start.value_or(0)), span = bound(end.value_or(size)) - first;
  return part_of("slice", x, [&](Layout& layout) {
    keep_range(layout, at, first, span > 0 ? (span - 1) / step + 1 : 0);
    if (layout.sizes[at] > 1) layout.strides[at] *= step;
  });
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  const int rows = existing_dim("diagonal", x, dim1), cols = existing_dim("diagonal", x, dim2);
  if (rows == cols) fail("diagonal", "the two dimensions must differ, but both are ", rows);
  offset = std::clamp(offset, -x.sizes()[rows], x.sizes()[cols]);
  const int64_t first_row = std::max<int64_t>(-offset, 0), first_col = std::max<int64_t>(offset, 0);
  const int64_t length = std::min(x.sizes()[rows] - first_row, x.sizes()[cols] - first_col);
  return part_of("diagonal", x, [&](Layout& layout) {
    keep_range(layout, rows, first_row, length);
    keep_range(layout, cols, first_col, length);
    const int64_t stride = layout.strides[rows] + layout.strides[cols];
    drop_dim(layout, std::max(rows, cols));
    drop_dim(layout, std::min(rows, cols));
    layout.sizes.push_back(length);
    layout.strides.push_back(stride);
  });
}

std::vector<Tensor> split(const Tensor& x, List<int64_t> sizes, int64_t dim) {
  const int at = existing_dim("split", x, dim);
  int64_t left = x.sizes()[at];
  for (const int64_t size : sizes) left = size < 0 || size > left ? -1 : left - size;
  if (left != 0) fail("split", "the sizes do not add up to dimension ", at, " of shape ", x.sizes());
  return pieces_of("split", x, at, sizes, false);
}

std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim) {
  const int at = existing_dim("split", x, dim);
  if (size <= 0) fail("split", "the size must be positive, but is ", size);
  const int64_t total = x.sizes()[at];
  std::vector<int64_t> sizes = equal_sizes("split", total / size, size);
  if (total % size != 0 || total == 0) sizes.push_back(total % size);
  return pieces_of("split", x, at, sizes, false);
}

std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim) {
  const int at = existing_dim("chunk", x, dim);
  if (chunks <= 0) fail("chunk", "the number of chunks must be positive, but is ", chunks);
  const int64_t total = x.sizes()[at];
  return total == 0 ? split(x, equal_sizes("chunk", chunks, 0), at) : split(x, (total - 1) / chunks + 1, at);
}

std::vector<Tensor> unbind(const Tensor& x, int64_t dim) {
  const int at = existing_dim("unbind", x, dim);
  return pieces_of("unbind", x, at, equal_sizes("unbind", x.sizes()[at], 1), true);
}

Tensor Tensor::view(const Shape& sizes) const { return weft::view(*this, sizes); }
Tensor Tensor::reshape(const Shape& sizes) const { return weft::reshape(*this, sizes); }
Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const { return weft::flatten(*this, start_dim, end_dim); }
Tensor Tensor::unflatten(int64_t dim, const Shape& sizes) const { return weft::unflatten(*this, dim, sizes); }
Tensor Tensor::expand(const Shape& sizes) const { return weft::expand(*this, sizes); }
Tensor Tensor::permute(const Shape& dims) const { return weft::permute(*this, dims); }
Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const { return weft::transpose(*this, dim0, dim1); }
Tensor Tensor::mT() const { return transpose(-2, -1); }
Tensor Tensor::squeeze(const Dims& dims) const { return weft::squeeze(*this, dims); }
Tensor Tensor::unsqueeze(int64_t dim) const { return weft::unsqueeze(*this, dim); }
Tensor Tensor::select(int64_t dim, int64_t index) const { return weft::select(*this, dim, index); }
Tensor Tensor::narrow(int64_t dim, int64_t start, int64_t length) const {
  return weft::narrow(*this, dim, start, length);
}

Tensor Tensor::slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) const {
  return weft::slice(*this, dim, start, end, step);
}

Tensor Tensor::t() const {
  check_defined("t", *this);
  if (dim() > 2) fail("t", "expected at most 2 dimensions, but the shape is ", sizes(), "; use mT() or permute()");
  return transpose(0, -1);
}

}  // namespace weft
