#include "weft/linalg/pivots.h"

#include "weft/kernels/basic.h"
#include "weft/linalg/backends.h"
#include "weft/linalg/matrices.h"

namespace weft::linalg {
namespace {

constexpr PerDevice kRowOrder("row_order", cpu::prepare_row_order, WEFT_IF_CUDA(cuda::prepare_row_order));

constexpr Formula kPermuteRows("permute_rows", [](Builder& b) {
  iterate_over_input(b);
  const Shape& strides = b.input(0).strides();
  const int rows = strides.size() - 2;
  b.store(0, b.gather(0, strides.with(rows, 0), b.load(1), strides[rows]));
});

constexpr Formula kPermutationMatrix("permutation_matrix", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  b.store(0, b.load(0) == column_index(b));
});

constexpr Formula kCheckPivots("lu_solve", [](Builder& b) {
  iterate_over_input(b);
  const Expr pivot = b.load(0), size = b.constant(b.sizes().back(), kInt32);
  const Expr checked = require(pivot, (pivot >= 1) & (pivot <= size), size, "pivot {} is outside 1 to {}");
  b.store(0, where(checked > 0, checked, column_index(b) + 1));
});

// (..., rows, 1).
Tensor row_order(const Tensor& pivots, int64_t rows, bool inverse) {
  const Shape batch = pivots.sizes().slice(0, pivots.dim() - 1);
  Tensor order = allocate("row_order", batch + Shape{rows, 1}, kInt32, pivots.device());
  if (pivots.numel() == 0) {
    kernels::copy(order, arange(rows, order.options()).unsqueeze(1));
  } else {
    const Tensor dense = kernels::packed(pivots);
    submit({kRowOrder, {dense}, {order}, {inverse}});
  }
  return order;
}

}  // namespace

void permute_rows_into(const Tensor& out, const Tensor& x, const Tensor& pivots, bool inverse) {
  if (out.numel() == 0) return;
  const Tensor order = row_order(pivots, x.size(-2), inverse);
  submit({kPermuteRows, {x, order}, {out}});
}

Tensor permute_rows(const Tensor& x, const Tensor& pivots, bool inverse) {
  Tensor out = allocate("permute_rows", x.sizes(), x.dtype(), x.device());
  permute_rows_into(out, x, pivots, inverse);
  if (!autograd::tracks({x})) return out;
  autograd::record("permute_rows", {out}, {x}, [pivots = Saved(pivots), inverse](const Tensor& grad) {
    return permute_rows(grad, *pivots, !inverse);
  });
  return out;
}

Tensor permutation_matrix(const Tensor& lu, const Tensor& pivots) {
  const int64_t rows = lu.size(-2);
  const Tensor order = row_order(pivots, rows, /*inverse=*/true);
  Tensor p = allocate_per_matrix("lu", lu, {rows, rows}, lu.dtype());
  submit({kPermutationMatrix, {order}, {p}});
  return p;
}

Tensor checked_pivots(const Tensor& pivots) {
  Tensor checked = allocate(kCheckPivots.name(), pivots.sizes(), kInt32, pivots.device());
  submit({kCheckPivots, {pivots}, {checked}});
  return checked;
}

}  // namespace weft::linalg
