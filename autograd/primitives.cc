#include "weft/autograd/primitives.h"

#include "weft/autograd/tape.h"
#include "weft/autograd/views.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"

namespace weft::autograd {

Tensor convert(const char* op, const Tensor& x, DType dtype, const Shape& strides, Device device) {
  Tensor out = allocate(op, x.sizes(), strides, dtype, device);
  kernels::copy_across(out, x);
  if (!tracks({x})) return out;
  // Going straight back to x's layout saves a second copy when x is a parameter.
  record(op, {out}, {x},
         [op, dtype = x.dtype(), strides = dense_strides_like(x.layout()), device = x.device()](const Tensor& grad) {
           return grad.dtype() == dtype && grad.device() == device ? grad : convert(op, grad, dtype, strides, device);
         });
  return out;
}

Tensor add(const Tensor& a, const Tensor& b) {
  Tensor out = allocate_like(a.layout().repeats_elements() ? b : a, a.dtype());
  kernels::add(out, a, b);
  if (!tracks({a, b})) return out;
  record("add", {out}, {a, b}, [](Backward& backward) {
    backward.give(0, backward.grad());
    backward.give(1, backward.grad());
  });
  return out;
}

Tensor sum_to(const Tensor& x, const Shape& sizes) {
  if (x.sizes() == sizes) return x;
  Tensor out = allocate("sum_to", sizes, x.dtype(), x.device());
  kernels::sum_to(out, x);
  return derived("sum_to", std::move(out), x,
                 [sizes = x.sizes()](const Tensor& grad) { return broadcast_to(grad, sizes); });
}

Tensor broadcast_to(const Tensor& x, const Shape& sizes) {
  const Layout layout{sizes, x.layout().broadcast_strides(sizes.size()), x.layout().offset};
  return derived("expand", view_of(x, layout), x, [](const Tensor& grad) { return grad; });
}

void replace_data(const Tensor& leaf, const Tensor& data) {
  const NoGrad no_grad;
  const bool required = leaf.requires_grad();
  Tensor grad = leaf.grad();
  if (grad.defined()) grad = convert("to", grad, data.dtype(), dense_strides_like(data.layout()), data.device());
  TensorImpl& impl = leaf.requires_grad_(false).impl();
  impl.storage = data.impl().storage;
  impl.layout = data.layout();
  impl.dtype = data.dtype();
  impl.device = data.device();
  impl.base = {};
  impl.grad = grad;
  leaf.requires_grad_(required);
}

bool is_sole_owner(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  const bool is_view = !base_of(tensor).is_same(tensor);
  const bool is_recorded = impl.storage->pending() != nullptr;  // The recording holds it too.
  return tensor.shared_impl().use_count() == 1 && !impl.storage->is_shared() &&
         impl.storage.use_count() == (is_view ? 2 : 1) + (is_recorded ? 1 : 0) &&
         (!is_view || impl.base.shared_impl().use_count() == 1) &&
         impl.storage->bytes() == static_cast<size_t>(tensor.numel() * itemsize(impl.dtype)) && impl.layout.is_dense();
}

}  // namespace weft::autograd
