#include "weft/nn/pad.h"

#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"
#include "weft/ops/lookup.h"
#include "weft/ops/making.h"

namespace weft::nn {
namespace {

using kernels::Expr;

constexpr const char* kOp = "pad";

// Where each position of a padded dimension reads. The attribute is the mode, and the scalars are the amount before
// and the input's length.
constexpr kernels::Formula kSources(kOp, [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  const Expr position = b.flat_index(all_dims(b.sizes().size())) - b.scalar(0, kInt64), last = b.scalar(1, kInt64) - 1;
  switch (static_cast<PadMode>(b.attribute(0))) {
    case PadMode::kReflect: return b.store(0, last - abs(last - abs(position)));
    case PadMode::kReplicate: return b.store(0, minimum(maximum(position, 0), last));
    default:
      return b.store(0,
                     where(position < 0, position + last + 1, where(position > last, position - last - 1, position)));
  }
});

// The amounts for each dimension.
struct Margins {
  Shape before, after;
};

Margins margins_of(const Tensor& x, List<int64_t> amounts) {
  if (amounts.size() % 2 != 0 || std::ssize(amounts) / 2 > x.dim())
    fail(kOp, amounts.size(), " amounts are not pairs for the last dimensions of shape ", x.sizes());
  Margins margins{Shape::filled(x.dim(), 0), Shape::filled(x.dim(), 0)};
  for (int pair = 0; pair < std::ssize(amounts) / 2; ++pair) {
    const int dim = x.dim() - 1 - pair;
    const int64_t before = amounts[size_t{2} * pair], after = amounts[size_t{2} * pair + 1];
    if (std::min(before, after) < -x.size(dim) || std::max(before, after) > kMaxElements ||
        x.size(dim) + before + after < 0)
      fail(kOp, "amounts ", before, " and ", after, " are out of range for dimension ", dim, " of shape ", x.sizes());
    margins.before[dim] = before;
    margins.after[dim] = after;
  }
  return margins;
}

// Applies the negative amounts, and leaves the rest.
Tensor cropped(Tensor x, Margins& margins) {
  for (int dim = 0; dim < x.dim(); ++dim) {
    const int64_t start = std::max<int64_t>(-margins.before[dim], 0), end = std::max<int64_t>(-margins.after[dim], 0);
    if (start + end > 0) x = x.narrow(dim, start, x.size(dim) - start - end);
    margins.before[dim] += start;
    margins.after[dim] += end;
  }
  return x;
}

Shape padded_sizes(const Tensor& x, const Margins& margins) {
  Shape sizes = x.sizes();
  for (int dim = 0; dim < x.dim(); ++dim) sizes[dim] += margins.before[dim] + margins.after[dim];
  return sizes;
}

Tensor with_constant(const Tensor& x, const Margins& margins, const Scalar& value) {
  check_fits(kOp, value, x.dtype());
  const Shape sizes = padded_sizes(x, margins);
  Tensor out = allocate(kOp, sizes, ordered_strides(sizes, x.layout().memory_order()), x.dtype(), x.device());
  // Each element is written once: the margins of one dimension, and then what lies between them.
  Tensor inside = out;
  for (int dim = 0; dim < x.dim(); ++dim) {
    if (margins.before[dim] > 0) inside.narrow(dim, 0, margins.before[dim]).fill_(value);
    if (margins.after[dim] > 0) inside.slice(dim, -margins.after[dim]).fill_(value);
    if (sizes[dim] != x.size(dim)) inside = inside.narrow(dim, margins.before[dim], x.size(dim));
  }
  inside.copy_(x);
  return out;
}

Tensor with_own_elements(const Tensor& x, const Margins& margins, PadMode mode) {
  Lookup lookup{kOp, padded_sizes(x, margins)};
  for (int dim = 0; dim < x.dim(); ++dim) {
    const bool is_padded = margins.before[dim] != 0 || margins.after[dim] != 0;
    lookup.followed.push_back(is_padded ? Lookup::kNoDim : dim);
    if (!is_padded) continue;
    const int64_t amount = std::max(margins.before[dim], margins.after[dim]);
    const int64_t needed = mode == PadMode::kReplicate ? 1 : amount + (mode == PadMode::kReflect ? 1 : 0);
    if (x.size(dim) < needed)
      fail(kOp, "dimension ", dim, " of shape ", x.sizes(), " is too short to give ", amount, " elements of padding");
    lookup.indexed.push_back(dim);
    lookup.indices.push_back(allocate(kOp, Shape::filled(x.dim(), 1).with(dim, lookup.sizes[dim]), kInt64, x.device()));
    submit({kSources, {}, {lookup.indices.back()}, {static_cast<int64_t>(mode)}, {margins.before[dim], x.size(dim)}});
  }
  return lookup.indices.empty() ? x.clone() : take(x, lookup);
}

}  // namespace

Tensor pad(const Tensor& x, List<int64_t> amounts, PadMode mode, const Scalar& value) {
  check_defined(kOp, x);
  Margins margins = margins_of(x, amounts);
  // Reflecting and replicating may read what the other end crops.
  if (mode == PadMode::kReflect || mode == PadMode::kReplicate) return with_own_elements(x, margins, mode);
  const Tensor kept = cropped(x, margins);
  return mode == PadMode::kConstant ? with_constant(kept, margins, value) : with_own_elements(kept, margins, mode);
}

}  // namespace weft::nn
