#include "weft/ops/reduce.h"

#include "weft/autograd/tape.h"
#include "weft/kernels/scan.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/rearrange.h"
#include "weft/ops/reduction.h"

namespace weft {
namespace {

using autograd::Saved;
using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

constexpr auto kInput = Reduction::first_input;

Expr widened_input(Builder& b) { return cast(kInput(b), b.output(0).dtype); }

Expr variance(Builder& b) {
  const Expr x = kInput(b);
  const Expr squares = squared_deviations(real(x));
  return (is_complex(x.dtype()) ? squares + squared_deviations(imag(x)) : squares) / b.scalar(0, squares.dtype());
}

// Flipping every bit reverses the order of integers without overflow.
Expr reversed(const Expr& x) { return is_floating(x.dtype()) ? -x : x ^ -1; }

Expr first_largest(Builder& b, const Expr& x) { return argmax(x, b.flat_index(static_cast<DimMask>(b.attribute(0)))); }

constexpr Formula kSum("sum", [](Builder& b) { b.store_kept(0, sum(widened_input(b))); });
constexpr Formula kProd("prod", [](Builder& b) { b.store_kept(0, prod(widened_input(b))); });
constexpr Formula kMean("mean", [](Builder& b) {
  const Expr total = sum(kInput(b));
  b.store_kept(0, total / b.constant(b.reduced_count(), total.dtype()));
});
constexpr Formula kAmax("amax", [](Builder& b) { b.store_kept(0, amax(kInput(b))); });
constexpr Formula kAmin("amin", [](Builder& b) { b.store_kept(0, amin(kInput(b))); });
constexpr Formula kArgmax("argmax", [](Builder& b) { b.store_kept(0, first_largest(b, kInput(b))); });
constexpr Formula kArgmin("argmin", [](Builder& b) { b.store_kept(0, first_largest(b, reversed(kInput(b)))); });
constexpr Formula kAny("any", [](Builder& b) { b.store_kept(0, amax(cast(kInput(b), kBool)) > 0); });
constexpr Formula kAll("all", [](Builder& b) { b.store_kept(0, amin(cast(kInput(b), kBool)) > 0); });
constexpr Formula kVar("var", [](Builder& b) { b.store_kept(0, variance(b)); });
constexpr Formula kStddev("stddev", [](Builder& b) { b.store_kept(0, sqrt(variance(b))); });

DType total_type(const Tensor& x) { return is_inexact(x.dtype()) ? x.dtype() : kInt64; }

Tensor extreme(const char* op, const Formula& formula, const Tensor& x, const Dims& dims, bool keepdim) {
  check_not_complex(op, x);
  const Reduction r(op, x, dims, keepdim);
  r.check_not_empty();
  Tensor out = r.run(formula, x, x.dtype());
  if (!autograd::tracks({x})) return out;
  autograd::record(op, {out}, {x}, [r, x = Saved(x), out = Saved::output(out)](const Tensor& grad) {
    const Tensor wins = (*x == r.kept(*out)) | isnan(*x);
    return where(wins, r.kept(grad) / wins.sum(r.dims(), true), 0);
  });
  return out;
}

Tensor position_of_extreme(const char* op, const Formula& formula, const Tensor& x, std::optional<int64_t> dim,
                           bool keepdim) {
  check_not_complex(op, x);
  const Reduction r(op, x, dim ? Dims(*dim) : Dims(), keepdim);
  r.check_not_empty();
  return r.run(formula, x, kInt64);
}

// The product of the other elements, without dividing by zero, and in a form whose own gradient is right too.
Tensor product_of_others(const Tensor& x, const Dims& dims) {
  const Tensor is_zero = x == 0, nonzero = where(is_zero, 1, x), zeros = where(is_zero, x, 0);
  const Tensor other_zeros = is_zero.sum(dims, true) - is_zero.to(kInt64);
  const Tensor zero_factor = where(other_zeros == 0, 1, where(other_zeros == 1, zeros.sum(dims, true) - zeros, 0));
  return prod(nonzero, dims, true) / nonzero * zero_factor;
}

Tensor spread_of(const char* op, bool is_root, const Tensor& x, const Dims& dims, VarianceOptions options) {
  check_inexact(op, x);
  const Reduction r(op, x, dims, options.keepdim);
  const double divisor = std::max(static_cast<double>(r.count()) - options.correction, 0.0);
  Tensor out = r.run(is_root ? kStddev : kVar, x, real_type(x.dtype()), {divisor});
  if (!autograd::tracks({x})) return out;
  autograd::record(op, {out}, {x},
                   [=, x = Saved(x), root = is_root ? Saved::output(out) : Saved()](const Tensor& grad) {
                     const Tensor slope = is_root ? where(*root == 0, 0, grad / *root) : 2 * grad;
                     return r.kept(slope) * (*x - mean(*x, r.dims(), true)) / divisor;
                   });
  return out;
}

}  // namespace

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) {
  const Reduction r("sum", x, dims, keepdim);
  return autograd::derived("sum", r.run(kSum, x, total_type(x)), x, [r](const Tensor& grad) { return r.spread(grad); });
}

Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) {
  check_inexact("mean", x);
  const Reduction r("mean", x, dims, keepdim);
  return autograd::derived("mean", r.run(kMean, x, x.dtype()), x,
                           [r](const Tensor& grad) { return r.spread(grad / r.count()); });
}

Tensor prod(const Tensor& x, const Dims& dims, bool keepdim) {
  const Reduction r("prod", x, dims, keepdim);
  Tensor out = r.run(kProd, x, total_type(x));
  if (!autograd::tracks({x})) return out;
  autograd::record("prod", {out}, {x}, [r, x = Saved(x)](const Tensor& grad) {
    return r.kept(grad) * conj(product_of_others((*x).to(kernels::compute_type(grad.dtype())), r.dims()));
  });
  return out;
}

Tensor amax(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amax", kAmax, x, dims, keepdim); }
Tensor amin(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amin", kAmin, x, dims, keepdim); }

Tensor argmax(const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  return position_of_extreme("argmax", kArgmax, x, dim, keepdim);
}
Tensor argmin(const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  return position_of_extreme("argmin", kArgmin, x, dim, keepdim);
}

Tensor any(const Tensor& x, const Dims& dims, bool keepdim) {
  return Reduction("any", x, dims, keepdim).run(kAny, x, kBool);
}
Tensor all(const Tensor& x, const Dims& dims, bool keepdim) {
  return Reduction("all", x, dims, keepdim).run(kAll, x, kBool);
}

Tensor var(const Tensor& x, const Dims& dims, VarianceOptions options) {
  return spread_of("var", false, x, dims, options);
}
Tensor stddev(const Tensor& x, const Dims& dims, VarianceOptions options) {
  return spread_of("stddev", true, x, dims, options);
}

Tensor cumsum(const Tensor& x, int64_t dim) {
  check_defined("cumsum", x);
  const int at = wrap_dim("cumsum", dim, x.dim());
  if (x.dim() == 0) return sum(x);
  return autograd::derived("cumsum", kernels::running_sum(x, at, total_type(x)), x,
                           [at](const Tensor& grad) { return flip(cumsum(flip(grad, {at}), at), {at}); });
}

Tensor Tensor::sum(const Dims& dims, bool keepdim) const { return weft::sum(*this, dims, keepdim); }
Tensor Tensor::mean(const Dims& dims, bool keepdim) const { return weft::mean(*this, dims, keepdim); }
Tensor Tensor::amax(const Dims& dims, bool keepdim) const { return weft::amax(*this, dims, keepdim); }
Tensor Tensor::amin(const Dims& dims, bool keepdim) const { return weft::amin(*this, dims, keepdim); }
Tensor Tensor::argmax(std::optional<int64_t> dim, bool keepdim) const { return weft::argmax(*this, dim, keepdim); }
Tensor Tensor::argmin(std::optional<int64_t> dim, bool keepdim) const { return weft::argmin(*this, dim, keepdim); }
Tensor Tensor::any(const Dims& dims, bool keepdim) const { return weft::any(*this, dims, keepdim); }
Tensor Tensor::all(const Dims& dims, bool keepdim) const { return weft::all(*this, dims, keepdim); }

}  // namespace weft
