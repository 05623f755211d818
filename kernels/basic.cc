#include "weft/kernels/basic.h"

#include "weft/core/tensor_factory.h"
#include "weft/core/transfer.h"
#include "weft/kernels/formula.h"

namespace weft::kernels {
namespace {

constexpr Formula kCopy("copy", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  b.store(0, b.load(0));
});

constexpr Formula kFill("fill", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  b.store(0, b.scalar(0, b.output(0).dtype));
});

constexpr Formula kAccumulate("accumulate", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const Expr first = b.load(0);
  b.store(0, first + b.load(1));
});

constexpr Formula kSumTo("sum_to", [](Builder& b) {
  const Shape& from = b.input(0).sizes();
  const Shape to = Shape::filled(from.size() - b.output(0).sizes().size(), 1) + b.output(0).sizes();
  DimMask reduced = 0;
  for (int dim = 0; dim < from.size(); ++dim) reduced |= to[dim] != from[dim] ? 1U << dim : 0;
  b.iterate(from, reduced);
  b.store(0, sum(b.load(0)));
});

}  // namespace

void copy(const Tensor& to, const Tensor& from) { submit({kCopy, {from}, {to}}); }

void copy_across(const Tensor& to, const Tensor& from) {
  if (to.device() == from.device()) return copy(to, from);
  // Bytes cross as one dense block, and the rearranging is done on the GPU's side where possible.
  const bool arrives_ready =
      to.sizes() == from.sizes() && to.layout().is_dense() &&
      (to.device().is_cpu() || (to.dtype() == from.dtype() && from.layout().has_strides(to.strides())));
  if (arrives_ready) return transfer(to, arranged(from, to.dtype(), to.strides()));
  const Shape strides = dense_strides_like(from.layout());
  const Tensor arrived = allocate("copy_", from.sizes(), strides, from.dtype(), to.device());
  transfer(arrived, arranged(from, from.dtype(), strides));
  copy(to, arrived);
}

void fill(const Tensor& to, const Scalar& value) { submit({kFill, {}, {to}, {}, {value}}); }

void add(const Tensor& to, const Tensor& a, const Tensor& b) { submit({kAccumulate, {a, b}, {to}}); }

void sum_to(const Tensor& to, const Tensor& from) { submit({kSumTo, {from}, {to}}); }

Tensor arranged(const Tensor& tensor, DType dtype, const Shape& strides) {
  if (tensor.dtype() == dtype && tensor.layout().has_strides(strides)) return tensor;
  Tensor result = allocate("copy_", tensor.sizes(), strides, dtype, tensor.device());
  copy(result, tensor);
  return result;
}

}  // namespace weft::kernels
