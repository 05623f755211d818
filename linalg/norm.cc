#include "weft/linalg/norm.h"

#include <cmath>

#include "weft/linalg/matrices.h"
#include "weft/ops/reduction.h"

namespace weft::linalg {
namespace {

using kernels::kInfinity;

constexpr const char* kOp = "vector_norm";

Expr magnitude(Builder& b) { return abs(Reduction::first_input(b)); }

constexpr Formula kCount(kOp, [](Builder& b) { b.store_kept(0, sum(cast(magnitude(b) != 0, kInt64))); });
constexpr Formula kTotal(kOp, [](Builder& b) { b.store_kept(0, sum(magnitude(b))); });
constexpr Formula kLargest(kOp, [](Builder& b) { b.store_kept(0, amax(magnitude(b))); });
constexpr Formula kSmallest(kOp, [](Builder& b) { b.store_kept(0, amin(magnitude(b))); });

// In double precision, no square of a narrower type overflows or underflows.
constexpr Formula kLength(kOp, [](Builder& b) {
  const Expr x = Reduction::first_input(b), squares = square(cast(real(x), kFloat64));
  b.store_kept(0, sqrt(sum(is_complex(x.dtype()) ? squares + square(cast(imag(x), kFloat64)) : squares)));
});

constexpr Formula kPower(kOp, [](Builder& b) {
  const Expr size = magnitude(b), order = b.scalar(0, size.dtype());
  b.store_kept(0, pow(sum(pow(size, order)), 1 / order));
});

const Formula& formula_for(double ord) {
  if (std::isinf(ord)) return ord > 0 ? kLargest : kSmallest;
  if (ord == 0) return kCount;
  if (ord == 1) return kTotal;
  return ord == 2 ? kLength : kPower;
}

// The norm's derivative, taken to be 0 at the kinks where x or the norm is.
Tensor slope(const Tensor& x, const Tensor& norm, double ord, const Dims& dims) {
  if (ord == 0) return zeros_like(x);
  if (ord == 1) return sgn(x);
  if (std::abs(ord) == kInfinity) {
    const Tensor size = abs(x), wins = (size == norm) | isnan(size);
    return where(wins, sgn(x) / wins.sum(dims, true), 0);
  }
  const Tensor divisor = where(norm == 0, 1, norm);
  if (ord == 2) return x / divisor;
  const Tensor is_flat = (x == 0) | (norm == 0);
  return where(is_flat, 0, sgn(x) * pow(where(is_flat, 1, abs(x) / divisor), ord - 1));
}

}  // namespace

Tensor vector_norm(const Tensor& x, double ord, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  check_inexact(kOp, x);
  if (dtype) {
    if (is_complex(*dtype) != is_complex(x.dtype()) || promote_types(x.dtype(), *dtype) != *dtype)
      fail(kOp, "cannot widen ", x.dtype(), " to ", *dtype);
    return vector_norm(x.to(*dtype), ord, dims, keepdim);
  }
  if (std::isnan(ord)) fail(kOp, "the order is NaN");
  const Reduction r(kOp, x, dims, keepdim);
  if (ord < 0 || ord == kInfinity) r.check_not_empty();
  Tensor out = r.run(formula_for(ord), x, real_type(x.dtype()), {ord});
  if (!autograd::tracks({x})) return out;
  autograd::record(kOp, {out}, {x}, [r, ord, x = Saved(x), out = Saved::output(out)](const Tensor& grad) {
    return r.kept(grad) * slope(*x, r.kept(*out), ord, r.dims());
  });
  return out;
}

}  // namespace weft::linalg
