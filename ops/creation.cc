#include "weft/ops/creation.h"

#include <cmath>

#include "weft/core/transfer.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/ops/making.h"

namespace weft {
namespace {

using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

// In int64 or float64, so that the last elements are as exact as the first.
constexpr Formula kArange("arange", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const auto dtype = static_cast<DType>(b.attribute(0));
  b.store(0, b.scalar(0, dtype) + b.scalar(1, dtype) * cast(b.index(0), dtype));
});

constexpr Formula kLinspace("linspace", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const Expr step = b.scalar(2, kFloat64), before = cast(b.index(0), kFloat64);
  const Expr after = b.constant(b.sizes()[0] - 1, kFloat64) - before;
  b.store(0, where(before <= after, b.scalar(0, kFloat64) + step * before, b.scalar(1, kFloat64) - step * after));
});

constexpr Formula kEye("eye", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  b.store(0, b.index({1, -1}) == 0);
});

DType default_dtype(DType scalar_type) {
  if (!is_inexact(scalar_type)) return scalar_type;
  return is_complex(scalar_type) ? kComplex64 : kFloat32;
}

Tensor filled(const char* op, const Shape& sizes, const Scalar& value, const TensorOptions& options, DType fallback) {
  check_fits(op, value, options.dtype.value_or(fallback));
  return make(op, sizes, options, fallback, [&](const Tensor& out) { kernels::fill(out, value); });
}

Tensor filled_like(const char* op, const Tensor& model, const Scalar& value) {
  check_defined(op, model);
  check_fits(op, value, model.dtype());
  Tensor out = allocate_like(model, model.dtype());
  kernels::fill(out, value);
  return out;
}

Tensor placed(const char* op, const Tensor& host, const TensorOptions& options) {
  if (options.device.is_cpu() && options.dtype.value_or(host.dtype()) == host.dtype() && !options.requires_grad)
    return host;
  return make(op, host.sizes(), options, host.dtype(), [&](const Tensor& out) { kernels::copy_across(out, host); });
}

int64_t arange_count(const Scalar& start, const Scalar& end, const Scalar& step, DType dtype) {
  const long double span = dtype == kInt64 ? static_cast<long double>(end.to<int64_t>()) - start.to<int64_t>()
                                           : end.to<double>() - start.to<double>();
  const long double count =
      dtype == kInt64 ? std::ceil(span / step.to<int64_t>()) : std::ceil(static_cast<double>(span) / step.to<double>());
  if (is_complex(dtype) || !(count >= 0 && count <= kMaxElements) || span * step.to<double>() < 0) {
    fail("arange", "cannot count from ", start, " to ", end, " in steps of ", step);
  }
  return static_cast<int64_t>(count);
}

}  // namespace

Tensor empty(const Shape& sizes, TensorOptions options) {
  return make("empty", sizes, options, kFloat32, [](const Tensor&) {});
}
Tensor zeros(const Shape& sizes, TensorOptions options) { return filled("zeros", sizes, 0, options, kFloat32); }
Tensor ones(const Shape& sizes, TensorOptions options) { return filled("ones", sizes, 1, options, kFloat32); }

Tensor full(const Shape& sizes, const Scalar& value, TensorOptions options) {
  return filled("full", sizes, value, options, default_dtype(value.dtype()));
}

Tensor empty_like(const Tensor& model) {
  check_defined("empty_like", model);
  return allocate_like(model, model.dtype());
}

Tensor zeros_like(const Tensor& model) { return filled_like("zeros_like", model, 0); }
Tensor ones_like(const Tensor& model) { return filled_like("ones_like", model, 1); }
Tensor full_like(const Tensor& model, const Scalar& value) { return filled_like("full_like", model, value); }

Tensor arange(const Scalar& end, TensorOptions options) { return arange(0, end, 1, options); }

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step, TensorOptions options) {
  const DType wide = std::max({start.dtype(), end.dtype(), step.dtype(), kInt64});
  const int64_t count = arange_count(start, end, step, wide);
  return make("arange", {count}, options, default_dtype(wide), [&](const Tensor& out) {
    if (count > 0 && out.dtype() != kInt64) {
      check_fits("arange", start, out.dtype());
      check_fits("arange", start.to<double>() + step.to<double>() * static_cast<double>(count - 1), out.dtype());
    }
    submit({kArange, {}, {out}, {static_cast<int64_t>(wide)}, {start, step}});
  });
}

Tensor linspace(double start, double end, int64_t steps, TensorOptions options) {
  for (const double bound : {start, end}) check_fits("linspace", bound, options.dtype.value_or(kFloat32));
  const double step = steps > 1 ? (end - start) / static_cast<double>(steps - 1) : 0;
  return make("linspace", {steps}, options, kFloat32,
              [&](const Tensor& out) { submit({kLinspace, {}, {out}, {}, {start, end, step}}); });
}

Tensor eye(int64_t size, TensorOptions options) { return eye(size, size, options); }

Tensor eye(int64_t rows, int64_t cols, TensorOptions options) {
  return make("eye", {rows, cols}, options, kFloat32, [](const Tensor& out) { submit({kEye, {}, {out}}); });
}

TensorLiteral::TensorLiteral(std::initializer_list<TensorLiteral> rows) : sizes_{static_cast<int64_t>(rows.size())} {
  for (const TensorLiteral& row : rows) {
    if (row.sizes_ != rows.begin()->sizes_)
      fail("tensor", "rows have different shapes, ", rows.begin()->sizes_, " and ", row.sizes_);
    values_.append_range(row.values_);
  }
  if (rows.size() > 0) sizes_ = sizes_ + rows.begin()->sizes_;
}

Tensor tensor(const TensorLiteral& literal, TensorOptions options) {
  DType widest = literal.values().empty() ? kFloat64 : kBool;
  for (const Scalar& value : literal.values()) widest = std::max(widest, value.dtype());
  const DType dtype = options.dtype.value_or(default_dtype(widest));
  std::vector<std::byte> bytes(literal.values().size() * itemsize(dtype));
  for (size_t i = 0; i < literal.values().size(); ++i) {
    check_fits("tensor", literal.values()[i], dtype);
    literal.values()[i].write(dtype, &bytes[i * itemsize(dtype)]);
  }
  return placed("tensor", copy_of_host("tensor", bytes.data(), literal.sizes(), dtype), options);
}

Tensor from_host(const void* elements, DType dtype, size_t count, const Shape& sizes, TensorOptions options) {
  check_sizes("from_span", sizes);
  if (static_cast<size_t>(sizes.product()) != count) fail("from_span", count, " elements do not fill shape ", sizes);
  check_keeps_imaginary_part("from_span", dtype, options.dtype.value_or(dtype));
  return placed("from_span", copy_of_host("from_span", elements, sizes, dtype), options);
}

}  // namespace weft
