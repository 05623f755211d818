#include "weft/ops/sort.h"

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/sort.h"
#include "weft/ops/creation.h"
#include "weft/ops/indexing.h"
#include "weft/ops/reduce.h"
#include "weft/ops/reduction.h"
#include "weft/ops/views.h"

namespace weft {
namespace {

ValuesAndIndices first_in_order(const char* op, const Tensor& x, std::optional<int64_t> k, int64_t dim,
                                bool descending) {
  check_not_complex(op, x);
  const int at = wrap_dim(op, dim, x.dim());
  const int64_t length = x.dim() == 0 ? 1 : x.sizes()[at], kept = k.value_or(length);
  if (kept < 0 || kept > length)
    fail(op, "cannot take ", kept, " elements along dimension ", at, " of shape ", x.sizes());
  if (x.dim() == 0) return {x.clone(), zeros({}, {kInt64, x.device()})};

  const Tensor lines = at == x.dim() - 1 ? x : movedim(x.detach(), at, -1);
  const Shape sizes = lines.sizes().with(x.dim() - 1, kept);
  kernels::SortedRows sorted;
  if (sizes.product() == 0) {
    sorted = {empty(sizes, x.options()), empty(sizes, {kInt64, x.device()})};
  } else {
    const Tensor dense = kernels::packed(lines);
    sorted = kernels::sort_rows(alias(dense, {{x.numel() / length, length}, {length, 1}, dense.layout().offset}), kept,
                                descending);
  }
  const auto restored = [&](const Tensor& rows) {
    const Tensor result = alias(kernels::packed(rows), {sizes, contiguous_strides(sizes)});
    return at == x.dim() - 1 ? result : movedim(result, -1, at).detach();
  };
  ValuesAndIndices result{restored(sorted.values), restored(sorted.positions)};
  if (!autograd::tracks({x})) return result;
  autograd::record(op, {result.values}, {x},
                   [at, sizes = x.sizes(), indices = autograd::Saved(result.indices)](const Tensor& grad) {
                     return zeros(sizes, grad.options()).scatter_add_(at, *indices, grad);
                   });
  return result;
}

ValuesAndIndices extremes(const char* op, decltype(argmax)& find, const Tensor& x, int64_t dim, bool keepdim) {
  check_not_complex(op, x);
  Reduction(op, x, dim, keepdim).check_not_empty();
  const Tensor indices = find(x, dim, true), values = gather(x, dim, indices);
  return keepdim ? ValuesAndIndices{values, indices} : ValuesAndIndices{values.squeeze(dim), indices.squeeze(dim)};
}

}  // namespace

ValuesAndIndices sort(const Tensor& x, int64_t dim, bool descending) {
  return first_in_order("sort", x, {}, dim, descending);
}

Tensor argsort(const Tensor& x, int64_t dim, bool descending) {
  return first_in_order("argsort", x, {}, dim, descending).indices;
}

ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim, bool largest) {
  return first_in_order("topk", x, k, dim, largest);
}

ValuesAndIndices max(const Tensor& x, int64_t dim, bool keepdim) { return extremes("max", argmax, x, dim, keepdim); }

ValuesAndIndices min(const Tensor& x, int64_t dim, bool keepdim) { return extremes("min", argmin, x, dim, keepdim); }

}  // namespace weft
