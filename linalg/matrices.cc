#include "weft/linalg/matrices.h"

#include <limits>
#include <utility>

#include "weft/ops/matmul.h"

namespace weft::linalg {
namespace {

constexpr int64_t kNoFailure = std::numeric_limits<int64_t>::max(), kInfoValues = int64_t{1} << 24;

// The matrix's number and its info, in one integer.
constexpr Formula kFirstFailure("first_failure", [](Builder& b) {
  iterate_over_input(b, 1);
  const Expr info = cast(b.load(0), kInt64), matrix = cast(b.index(0), kInt64);
  b.store_kept(0, amin(where(info != 0, matrix * kInfoValues + abs(info), kNoFailure)));
});

constexpr Formula kUnitLower("unit_lower", [](Builder& b) {
  iterate_over_input(b);
  const Expr row = row_index(b), column = column_index(b), value = b.load(0);
  b.store(0, where(row > column, value, cast(row == column, value.dtype())));
});

std::string name_of_matrix(const Shape& batch, int64_t number) {
  if (batch.empty()) return "the matrix";
  Shape index = batch;
  for (int dim = batch.size() - 1; dim >= 0; number /= batch[dim--]) index[dim] = number % batch[dim];
  return batch.size() == 1 ? concat("matrix ", index[0]) : concat("matrix ", index);
}

}  // namespace

void check_matrices(const char* op, const Tensor& a) {
  check_defined(op, a);
  if (a.dtype() < kFloat32) fail(op, "is not defined for ", a.dtype());
  if (a.dim() < 2) fail(op, "expected matrices, but the shape is ", a.sizes());
  if (!std::in_range<int32_t>(std::max(a.size(-2), a.size(-1)))) fail(op, "the shape ", a.sizes(), " is too large");
}

void check_square(const char* op, const Tensor& a) {
  check_matrices(op, a);
  if (a.size(-1) != a.size(-2)) fail(op, "expected square matrices, but the shape is ", a.sizes());
}

Shape check_system(const char* op, const Tensor& a, const Tensor& b, bool left) {
  check_same_kind(op, a, b);
  check_matrices(op, b);
  const int shared = left ? -2 : -1;
  bool fits = a.size(shared) == b.size(shared);
  for (int dim = -3; dim >= -std::min(a.dim(), b.dim()); --dim)
    fits = fits && (a.size(dim) == b.size(dim) || a.size(dim) == 1 || b.size(dim) == 1);
  if (!fits) fail(op, "shapes ", a.sizes(), " and ", b.sizes(), " do not fit ", left ? "A X = B" : "X A = B");
  return broadcast_shapes(op, batch_of(a), batch_of(b));
}

bool holds_vectors(const char* op, const Tensor& a, const Tensor& b) {
  check_defined(op, b);
  return b.dim() == 1 || b.sizes() == a.sizes().slice(0, a.dim() - 1);
}

void check_info(const char* op, const Tensor& info, const char* before, const char* after) {
  if (info.numel() == 0) return;
  const Tensor first = allocate(op, {}, kInt64, info.device()), flat = info.view({-1});
  submit({kFirstFailure, {flat}, {first}});
  if (const auto found = first.item<int64_t>(); found != kNoFailure)
    fail(op, name_of_matrix(info.sizes(), found / kInfoValues), ' ', before, ' ', found % kInfoValues, ' ', after);
}

Expr first_position(Builder& b, const Expr& holds) {
  constexpr int32_t kNowhere = std::numeric_limits<int32_t>::max();
  const Expr first = amin(where(holds, column_index(b) + 1, kNowhere));
  return where(first == kNowhere, 0, first);
}

Expr scale_of(const Expr& x) {
  constexpr double kModerate = 256;
  const Expr largest = amax(is_complex(x.dtype()) ? maximum(abs(real(x)), abs(imag(x))) : abs(x));
  const Expr finite = where(largest < kernels::kInfinity, largest, kernels::kNaN);
  return where((finite > 1 / kModerate) & (finite < kModerate), 1, finite);
}

double epsilon_of(DType dtype) {
  return real_type(dtype) == kFloat32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

Tensor allocate_column_major(const char* op, const Tensor& a, int64_t rows, int64_t cols) {
  Shape strides = contiguous_strides(batch_of(a) + Shape{cols, rows});
  std::swap(strides[a.dim() - 2], strides[a.dim() - 1]);
  return allocate(op, batch_of(a) + Shape{rows, cols}, strides, a.dtype(), a.device());
}

Tensor allocate_per_matrix(const char* op, const Tensor& a, const Shape& sizes, DType dtype) {
  return allocate(op, batch_of(a) + sizes, dtype, a.device());
}

Tensor over_batch(const Tensor& x, const Shape& batch, int kept) {
  const Shape sizes = batch + x.sizes().slice(x.dim() - kept, x.dim());
  return alias(x, sizes == x.sizes() ? x.layout()
                                     : Layout{sizes, x.layout().broadcast_strides(sizes.size()), x.layout().offset});
}

void iterate_over_input(Builder& b, int reduced) {
  const Shape& sizes = b.input(0).sizes();
  b.iterate(sizes, all_dims(sizes.size()) & ~all_dims(sizes.size() - reduced));
}

Tensor unit_lower(const Tensor& a) {
  const Tensor out = allocate_column_major("unit_lower", a, a.size(-2), a.size(-1));
  submit({kUnitLower, {a}, {out}});
  return autograd::derived("unit_lower", out, a, [](const Tensor& grad) { return tril(grad, -1); });
}

Tensor product(const Tensor& a, const Tensor& b) {
  const Autocast off(std::nullopt);
  if (a.device().is_cpu() || !settings().tf32) return matmul(a, b);
  // The setting belongs to all threads, so it cannot be switched off for a moment. It leaves double precision alone.
  const DType wide = promote_types(a.dtype(), kFloat64);
  return matmul(a.to(wide), b.to(wide)).to(a.dtype());
}

Tensor grad_or_zeros(const Backward& backward, size_t number, const Tensor& output) {
  return backward.grad(number).defined() ? backward.grad(number) : zeros_like(output);
}

}  // namespace weft::linalg
