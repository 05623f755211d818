#include "weft/ops/matmul.h"

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/matmul.h"
#include "weft/ops/autocast.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/views.h"

namespace weft {
namespace {

using autograd::Saved;

// Up to this many launches are quicker than copying an operand so that one launch can do.
constexpr int64_t kFewLaunches = 16;
// A launch with this many multiplications outlasts its own overhead.
constexpr int64_t kWorthALaunch = int64_t{1} << 26;

Shape batch_of(const Tensor& x) { return x.sizes().slice(0, x.dim() - 2); }

// x's matrices over `batch`, with dimensions from `first` on merged into one, if the strides allow that.
std::optional<Layout> merged_from(const Tensor& x, const Shape& batch, int first) {
  const int rank = batch.size();
  const Shape strides = x.layout().broadcast_strides(rank + 2), merged = batch.slice(first, rank);
  const std::optional<Shape> stride = Layout{merged, strides.slice(first, rank)}.view_strides({merged.product()});
  if (!stride) return std::nullopt;
  return Layout{{merged.product(), x.size(-2), x.size(-1)}, *stride + strides.slice(rank, rank + 2), x.layout().offset};
}

Tensor launch_part(const Tensor& x, Layout layout, const Shape& batch, int first, int64_t launch) {
  const Shape strides = x.layout().broadcast_strides(batch.size() + 2);
  for (int dim = first - 1; dim >= 0; launch /= batch[dim--]) layout.offset += launch % batch[dim] * strides[dim];
  return alias(x, layout);
}

void multiply_into(const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& bias) {
  const Shape batch = batch_of(out);
  int first = 0;
  std::optional<Layout> left, right;
  while (!(left = merged_from(a, batch, first)) || !(right = merged_from(b, batch, first))) ++first;
  const int64_t launches = batch.slice(0, first).product();
  if (launches > kFewLaunches && left->sizes.product() * b.size(-1) < kWorthALaunch) {
    const auto whole = [&](const Tensor& x) {
      if (merged_from(x, batch, 0)) return x;
      const Shape sizes = batch + Shape{x.size(-2), x.size(-1)};
      return kernels::packed(alias(x, {sizes, x.layout().broadcast_strides(sizes.size()), x.layout().offset}));
    };
    return multiply_into(out, whole(a), whole(b), bias);
  }
  const Layout results = merged_from(out, batch, first).value();  // NOLINT(bugprone-unchecked-optional-access): dense
  for (int64_t launch = 0; launch < launches; ++launch) {
    kernels::matmul(launch_part(out, results, batch, first, launch), launch_part(a, *left, batch, first, launch),
                    launch_part(b, *right, batch, first, launch), bias);
  }
}

bool is_column_major(const Tensor& x) { return x.stride(-2) == 1 && x.size(-1) > 1 && x.stride(-1) != 1; }

Tensor product(const char* op, const Tensor& a, const Tensor& b, const Tensor& bias = {});

// A gradient laid out like its operand is kept by a leaf without a copy.
Tensor product_laid_out(const char* op, const Tensor& a, const Tensor& b, bool column_major) {
  return column_major ? product(op, b.mT(), a.mT()).mT() : product(op, a, b);
}

// For operands of at least two dimensions.
Tensor product(const char* op, const Tensor& a, const Tensor& b, const Tensor& bias) {
  const Shape sizes = broadcast_shapes(op, batch_of(a), batch_of(b)) + Shape{a.size(-2), b.size(-1)};
  Tensor out = allocate(op, sizes, a.dtype(), a.device());
  if (out.numel() > 0) multiply_into(out, a, b, bias);
  if (!autograd::tracks({a, b, bias})) return out;
  autograd::record(
      op, {out}, {a, b, bias},
      [op, a_by_columns = is_column_major(a), b_by_columns = is_column_major(b), left = Saved(a, b.requires_grad()),
       right = Saved(b, a.requires_grad())](autograd::Backward& backward) {
        const Tensor& grad = backward.grad();
        if (backward.needs(0)) backward.give(0, product_laid_out(op, grad, conj(*right).mT(), a_by_columns));
        if (backward.needs(1)) backward.give(1, product_laid_out(op, conj(*left).mT(), grad, b_by_columns));
        backward.give(2, grad);
      });
  return out;
}

// Takes vectors too, and multiplies a batch by one matrix as a single tall product.
Tensor any_rank_product(const char* op, const Tensor& a, const Tensor& b, const Tensor& bias = {}) {
  if (b.dim() == 1) return any_rank_product(op, a, b.unsqueeze(1), bias).squeeze(-1);
  if (a.dim() == 1) return any_rank_product(op, a.unsqueeze(0), b, bias).squeeze(-2);
  if (a.dim() == 2 || b.dim() > 2) return product(op, a, b, bias);
  const Shape rows = a.sizes().slice(0, a.dim() - 1), tall{rows.product(), a.size(-1)};
  // Without folding, b's gradient would be a whole batch of matrices to sum, which costs more than a copy of a.
  if (!a.layout().view_strides(tall) && !autograd::tracks({b})) return product(op, a, b, bias);
  return product(op, a.reshape(tall), b, bias).view(rows + Shape{b.size(1)});
}

void check_operands(const char* op, const Tensor& a, const Tensor& b) {
  check_same_kind(op, a, b);
  if (a.dtype() == kBool) fail(op, "is not defined for bool");
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Tensor left = autocast("matmul", a), right = autocast("matmul", b);
  check_operands("matmul", left, right);
  bool fits = a.dim() > 0 && b.dim() > 0 && a.size(-1) == b.size(std::max(b.dim() - 2, 0));
  for (int dim = -3; fits && dim >= -std::min(a.dim(), b.dim()); --dim)
    fits = a.size(dim) == b.size(dim) || a.size(dim) == 1 || b.size(dim) == 1;
  if (!fits) fail("matmul", "shapes ", a.sizes(), " and ", b.sizes(), " cannot be multiplied");
  return any_rank_product("matmul", left, right);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor input = autocast("linear", x), matrix = autocast("linear", weight);
  check_operands("linear", input, matrix);
  if (x.dim() == 0 || weight.dim() != 2 || x.size(-1) != weight.size(1)) {
    fail("linear", "an input of shape ", x.sizes(), " does not fit a weight of shape ", weight.sizes());
  }
  if (!bias.defined()) return any_rank_product("linear", input, matrix.t());
  const Tensor offset = autocast("linear", bias);
  check_same_kind("linear", input, offset);
  if (bias.sizes() != Shape{weight.size(0)})
    fail("linear", "a bias of shape ", bias.sizes(), " does not fit a weight of shape ", weight.sizes());
  return any_rank_product("linear", input, matrix.t(), offset);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  check_same_device("outer", a, b);
  if (a.dim() != 1 || b.dim() != 1)
    fail("outer", "expected two vectors, but got shapes ", a.sizes(), " and ", b.sizes());
  return a.unsqueeze(1) * b;
}

Tensor trace(const Tensor& x) {
  check_defined("trace", x);
  if (x.dim() != 2) fail("trace", "expected a matrix, but the shape is ", x.sizes());
  return diagonal(x).sum();
}

}  // namespace weft
