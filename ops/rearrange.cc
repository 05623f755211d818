#include "weft/ops/rearrange.h"

#include "weft/autograd/tape.h"
#include "weft/autograd/views.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"
#include "weft/ops/views.h"

namespace weft {
namespace {

using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

constexpr Formula kCat("cat",
                       [](Builder& b) {
                         b.iterate(b.output(0).sizes());
                         b.store(0, b.load(0));
                       },
                       {.inputs = 1, .outputs = 1});

constexpr Formula kFlip("flip", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  Shape strides = b.input(0).strides();
  int64_t last = 0;
  for (int dim = 0; dim < strides.size(); ++dim) {
    if (!has_dim(static_cast<DimMask>(b.attribute(0)), dim)) continue;
    last += (b.sizes()[dim] - 1) * strides[dim];
    strides[dim] = -strides[dim];
  }
  b.store(0, b.load(0, strides, last));
});

// Attributes: the diagonal, and 1 to keep what is above it or -1 for what is below.
constexpr Formula kTriangle("triangle", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const int64_t side = b.attribute(1);
  const Expr is_kept =
      b.index(Shape::filled(b.sizes().size() - 2, 0) + Shape{-side, side}, -side * b.attribute(0)) >= 0;
  b.store(0, where(is_kept, b.load_where(0, is_kept), false));
});

Tensor joined(const char* op, List<Tensor> tensors, int dim) {
  const Tensor& first = tensors[0];
  Shape sizes = first.sizes().with(dim, 0);
  DType dtype = first.dtype();
  bool has_one_order = true;
  const Shape order = first.layout().memory_order();
  for (const Tensor& tensor : tensors) {
    check_same_device(op, first, tensor);
    if (tensor.dim() != first.dim() || tensor.sizes().with(dim, sizes[dim]) != sizes) {
      fail(op, "shapes ", first.sizes(), " and ", tensor.sizes(), " differ in a dimension other than ", dim);
    }
    sizes[dim] += tensor.sizes()[dim];
    dtype = promote_types(dtype, tensor.dtype());
    has_one_order = has_one_order && (first.is_contiguous() || tensor.layout().memory_order() == order);
  }
  Tensor out = allocate(op, sizes, has_one_order ? ordered_strides(sizes, order) : contiguous_strides(sizes), dtype,
                        first.device());
  std::vector<Tensor> places;
  std::vector<int64_t> lengths;
  places.reserve(tensors.size());
  int64_t offset = 0;
  for (const Tensor& tensor : tensors) {
    places.push_back(alias(out, {tensor.sizes(), out.strides(), offset}));
    offset += lengths.emplace_back(tensor.sizes()[dim]) * out.strides()[dim];
  }
  const std::vector<TensorRef> inputs(tensors.begin(), tensors.end());
  submit({kCat, inputs, std::vector<TensorRef>(places.begin(), places.end())});
  if (!autograd::tracks(inputs)) return out;
  autograd::record(op, {out}, inputs, [dim, lengths = std::move(lengths)](autograd::Backward& backward) {
    std::vector<Tensor> grads = split(backward.grad(), lengths, dim);
    for (size_t input = 0; input < grads.size(); ++input) backward.give(input, std::move(grads[input]));
  });
  return out;
}

Tensor flipped(const Tensor& x, DimMask dims) {
  Tensor out = allocate_like(x, x.dtype());
  submit({kFlip, {x}, {out}, {dims}});
  return autograd::derived("flip", std::move(out), x, [dims](const Tensor& grad) { return flipped(grad, dims); });
}

Tensor triangle(const char* op, const Tensor& x, int64_t diagonal, int64_t side) {
  check_defined(op, x);
  if (x.dim() < 2) fail(op, "expected at least 2 dimensions, but the shape is ", x.sizes());
  Tensor out = allocate_like(x, x.dtype());
  submit({kTriangle, {x}, {out}, {std::clamp(diagonal, -x.size(-2), x.size(-1)), side}});
  return autograd::derived(op, std::move(out), x,
                           [=](const Tensor& grad) { return triangle(op, grad, diagonal, side); });
}

const Tensor& triangle_in_place(const char* op, const Tensor& x, int64_t diagonal, int64_t side) {
  autograd::check_write(op, x, {});
  return x.copy_(triangle(op, x, diagonal, side));
}

}  // namespace

Tensor cat(List<Tensor> tensors, int64_t dim) {
  if (tensors.empty()) fail("cat", "needs at least one tensor");
  // As in PyTorch, a tensor of shape (0) joins any other, so that a result can be built up from nothing.
  const auto is_placeholder = [](const Tensor& tensor) {
    return tensor.defined() && tensor.dim() == 1 && tensor.numel() == 0;
  };
  const auto model = std::ranges::find_if_not(tensors, is_placeholder);
  const Tensor& first = model == tensors.end() ? tensors[0] : *model;
  const int at = existing_dim("cat", first, dim);
  if (std::ranges::none_of(tensors, is_placeholder)) return joined("cat", tensors, at);
  std::vector<Tensor> all;
  for (const Tensor& tensor : tensors)
    all.push_back(is_placeholder(tensor) ? tensor.view(first.sizes().with(at, 0)) : tensor);
  return joined("cat", all, at);
}

Tensor stack(List<Tensor> tensors, int64_t dim) {
  if (tensors.empty()) fail("stack", "needs at least one tensor");
  check_defined("stack", tensors[0]);
  const int at = wrap_dim("stack", dim, tensors[0].dim() + 1);
  std::vector<Tensor> slices;
  for (const Tensor& tensor : tensors) {
    check_defined("stack", tensor);
    if (tensor.sizes() != tensors[0].sizes())
      fail("stack", "shapes ", tensors[0].sizes(), " and ", tensor.sizes(), " differ");
    slices.push_back(tensor.unsqueeze(at));
  }
  return joined("stack", slices, at);
}

Tensor flip(const Tensor& x, const Shape& dims) {
  check_defined("flip", x);
  return flipped(x, dims.empty() ? 0 : Dims(dims).mask("flip", x.dim()));
}

Tensor roll(const Tensor& x, int64_t shift, std::optional<int64_t> dim) {
  check_defined("roll", x);
  if (!dim) return roll(x.flatten(), shift, 0).reshape(x.sizes());
  const int at = existing_dim("roll", x, *dim);
  const int64_t size = x.sizes()[at], moved = size == 0 ? 0 : (shift % size + size) % size;
  const std::vector<Tensor> parts = split(x, {size - moved, moved}, at);
  return joined("roll", {parts[1], parts[0]}, at);
}

Tensor repeat(const Tensor& x, const Shape& counts) {
  check_defined("repeat", x);
  if (counts.size() < x.dim()) fail("repeat", counts, " has too few counts for shape ", x.sizes());
  check_sizes("repeat", counts);
  const Shape sizes = Shape::filled(counts.size() - x.dim(), 1) + x.sizes();
  // Each repeated dimension becomes (count, size), of which the first is broadcast.
  Shape single, tiled, result;
  for (int dim = 0; dim < counts.size(); ++dim) {
    check_sizes("repeat", {counts[dim], sizes[dim]});
    result.push_back(counts[dim] * sizes[dim]);
    if (counts[dim] != 1) {
      single.push_back(1);
      tiled.push_back(counts[dim]);
    }
    if (sizes[dim] != 1) {
      single.push_back(sizes[dim]);
      tiled.push_back(sizes[dim]);
    }
  }
  check_sizes("repeat", result);
  const Tensor out = empty(result, x.options());
  out.view(tiled).copy_(x.reshape(single));
  return out;
}

Tensor triu(const Tensor& x, int64_t diagonal) { return triangle("triu", x, diagonal, 1); }
Tensor tril(const Tensor& x, int64_t diagonal) { return triangle("tril", x, diagonal, -1); }
const Tensor& Tensor::triu_(int64_t diagonal) const { return triangle_in_place("triu_", *this, diagonal, 1); }
const Tensor& Tensor::tril_(int64_t diagonal) const { return triangle_in_place("tril_", *this, diagonal, -1); }

Tensor diag_embed(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  const int last = existing_dim("diag_embed", x, -1);
  const int rows = wrap_dim("diag_embed", dim1, x.dim() + 1), cols = wrap_dim("diag_embed", dim2, x.dim() + 1);
  if (rows == cols) fail("diag_embed", "the two dimensions must differ, but both are ", rows);
  const int64_t side = x.sizes()[last] + std::abs(std::clamp(offset, -kMaxElements, kMaxElements));
  Shape sizes = x.sizes().slice(0, last);
  sizes.insert(std::min(rows, cols), side);
  sizes.insert(std::max(rows, cols), side);
  check_sizes("diag_embed", sizes);
  const Tensor out = zeros(sizes, x.options());
  diagonal(out, offset, rows, cols).copy_(x);
  return out;
}

}  // namespace weft
