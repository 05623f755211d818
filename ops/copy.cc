#include "weft/ops/copy.h"

#include "weft/autograd/primitives.h"
#include "weft/autograd/views.h"
#include "weft/core/transfer.h"
#include "weft/kernels/basic.h"
#include "weft/ops/making.h"

namespace weft {
namespace {

void check_keeps_imaginary_part(const char* op, const Tensor& x, DType dtype) {
  check_defined(op, x);
  weft::check_keeps_imaginary_part(op, x.dtype(), dtype);
}

void check_count(const char* op, const Tensor& x, size_t count) {
  check_defined(op, x);
  if (static_cast<size_t>(x.numel()) != count)
    fail(op, "the span has ", count, " elements, but the shape is ", x.sizes());
}

}  // namespace

Tensor to_layout(const Tensor& x, DType dtype, const Shape& strides) {
  check_defined("to_layout", x);
  const bool has_rank = strides.size() == x.dim();
  if (has_rank && x.dtype() == dtype && x.layout().has_strides(strides)) return x;
  const auto is_absurd = [](int64_t stride) { return stride < 0 || stride > kMaxElements; };
  if (!has_rank || std::ranges::any_of(strides, is_absurd) || !Layout{x.sizes(), strides}.is_dense())
    fail("to_layout", "strides ", strides, " are not dense for shape ", x.sizes());
  return autograd::convert("to", x, dtype, strides, x.device());
}

Tensor channels_last(const Tensor& x) {
  check_defined("channels_last", x);
  if (x.dim() < 2) fail("channels_last", "expected at least 2 dimensions, but the shape is ", x.sizes());
  return to_layout(x, x.dtype(), channels_last_strides(x.sizes()));
}

Tensor Tensor::to(Device device, DType dtype) const {
  check_keeps_imaginary_part("to", *this, dtype);
  if (device == this->device() && dtype == this->dtype()) return *this;
  return autograd::convert("to", *this, dtype, dense_strides_like(layout()), device);
}

Tensor Tensor::to(DType dtype) const {
  check_defined("to", *this);
  return to(device(), dtype);
}

Tensor Tensor::to(Device device) const {
  check_defined("to", *this);
  return to(device, dtype());
}

Tensor Tensor::clone() const {
  check_defined("clone", *this);
  return autograd::convert("clone", *this, dtype(), dense_strides_like(layout()), device());
}

Tensor Tensor::contiguous() const {
  check_defined("contiguous", *this);
  return to_layout(*this, dtype(), contiguous_strides(sizes()));
}

const Tensor& Tensor::copy_(const Tensor& source) const {
  check_defined("copy_", *this);
  check_keeps_imaginary_part("copy_", source, dtype());
  if (!broadcasts_to(source.sizes(), sizes()))
    fail("copy_", "shape ", source.sizes(), " does not broadcast to ", sizes());
  const bool tracked = autograd::check_write("copy_", *this, {source});
  kernels::copy_across(*this, source);
  if (tracked) autograd::record_write("copy_", *this, source);
  return *this;
}

const Tensor& Tensor::fill_(const Scalar& value) const {
  const bool tracked = autograd::check_write("fill_", *this, {});
  check_fits("fill_", value, dtype());
  kernels::fill(*this, value);
  if (tracked) autograd::record_write("fill_", *this, {});
  return *this;
}

void Tensor::copy_to_host(void* host, DType dtype, size_t count) const {
  check_count("copy_to", *this, count);
  check_keeps_imaginary_part("copy_to", *this, dtype);
  read_bytes(kernels::arranged(*this, dtype, contiguous_strides(sizes())), host);
}

const Tensor& Tensor::copy_from_host(const void* host, DType dtype, size_t count) const {
  check_count("copy_from", *this, count);
  return copy_(copy_of_host("copy_from", host, sizes(), dtype));
}

}  // namespace weft
