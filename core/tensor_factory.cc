#include "weft/core/tensor_factory.h"

#include "weft/core/storage.h"

namespace weft {
namespace {

// With an offset that counts from address 0, so that it compares with another storage's of the same element size.
Layout absolute_layout(const Tensor& tensor) {
  Layout layout = tensor.layout();
  layout.offset += static_cast<int64_t>(tensor.impl().storage->address()) / itemsize(tensor.dtype());
  return layout;
}

}  // namespace

void check_sizes(std::string_view op, const Shape& sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (size < 0) fail(op, "shape ", sizes, " has a negative size");
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMaxElements) {
      fail(op, "shape ", sizes, " has more than 2^48 elements");
    }
  }
}

Tensor allocate(std::string_view op, const Shape& sizes, const Shape& strides, DType dtype, Device device) {
  check_sizes(op, sizes);
  if (device.is_cuda()) check_exists(op, device);
  auto storage = std::make_shared<Storage>(device, sizes.product() * itemsize(dtype));
  return Tensor(std::make_shared<TensorImpl>(std::move(storage), sizes, strides, 0, dtype, device));
}

Tensor allocate(std::string_view op, const Shape& sizes, DType dtype, Device device) {
  return allocate(op, sizes, contiguous_strides(sizes), dtype, device);
}

Shape dense_strides_like(const Layout& model) {
  return model.is_contiguous() ? contiguous_strides(model.sizes) : ordered_strides(model.sizes, model.memory_order());
}

Tensor allocate_like(const Tensor& model, DType dtype) {
  return allocate("empty_like", model.sizes(), dense_strides_like(model.layout()), dtype, model.device());
}

Tensor alias(const Tensor& tensor, const Layout& layout) {
  const TensorImpl& impl = tensor.impl();
  return Tensor(
      std::make_shared<TensorImpl>(impl.storage, layout.sizes, layout.strides, layout.offset, impl.dtype, impl.device));
}

Tensor alias(const Tensor& tensor) { return alias(tensor, tensor.layout()); }

int existing_dim(std::string_view op, const Tensor& tensor, int64_t dim) {
  check_defined(op, tensor);
  if (tensor.dim() == 0) fail(op, "a 0-d tensor has no dimension ", dim);
  return wrap_dim(op, dim, tensor.dim());
}

void check_same_device(std::string_view op, const Tensor& first, const Tensor& other) {
  check_defined(op, first);
  check_defined(op, other);
  if (first.device() != other.device()) {
    fail(op, "the tensors are on different devices, ", first.device(), " and ", other.device());
  }
}

void check_same_kind(std::string_view op, const Tensor& first, const Tensor& other) {
  check_same_device(op, first, other);
  if (first.dtype() != other.dtype()) {
    fail(op, "the tensors have different dtypes, ", first.dtype(), " and ", other.dtype());
  }
}

void check_floating(std::string_view op, const Tensor& tensor) {
  check_defined(op, tensor);
  if (!is_floating(tensor.dtype())) fail(op, "expected a floating-point tensor, but got ", tensor.dtype());
}

void check_inexact(std::string_view op, const Tensor& tensor) {
  check_defined(op, tensor);
  if (!is_inexact(tensor.dtype())) fail(op, "expected a floating-point or complex tensor, but got ", tensor.dtype());
}

void check_not_complex(std::string_view op, const Tensor& tensor) {
  check_defined(op, tensor);
  if (is_complex(tensor.dtype())) fail(op, "is not defined for ", tensor.dtype());
}

bool shares_storage(const Tensor& a, const Tensor& b) { return a.impl().storage->overlaps(*b.impl().storage); }

bool overlap(const Tensor& a, const Tensor& b) {
  if (!shares_storage(a, b)) return false;
  const Layout first = absolute_layout(a), second = absolute_layout(b);
  const int first_item = itemsize(a.dtype()), second_item = itemsize(b.dtype());
  if (first_item == second_item) return overlap(first, second);
  return std::max(first.offset * first_item, second.offset * second_item) <
         std::min(first.end() * first_item, second.end() * second_item);
}

void check_not_read_only(std::string_view op, const Tensor& target) {
  if (target.impl().storage->is_read_only()) fail(op, "cannot write to a tensor on read-only memory; clone() it first");
}

void check_writable(std::string_view op, const Tensor& target) {
  check_defined(op, target);
  check_not_read_only(op, target);
  if (target.layout().repeats_elements()) {
    fail(op, "cannot write to a tensor whose elements share memory (shape ", target.sizes(), ", strides ",
         target.strides(), "); clone() it first");
  }
}

void check_no_partial_overlap(std::string_view op, const Tensor& target, const Tensor& source) {
  if (!shares_storage(target, source)) return;
  const Layout written = absolute_layout(target), read = absolute_layout(source);
  const bool same = itemsize(source.dtype()) == itemsize(target.dtype()) && read.offset == written.offset &&
                    source.numel() == target.numel() && broadcasts_to(read.sizes, written.sizes) &&
                    written.has_strides(read.broadcast_strides(target.dim()));
  if (!same && overlap(target, source)) fail(op, "an input partly overlaps the tensor being written; clone() it first");
}

}  // namespace weft
