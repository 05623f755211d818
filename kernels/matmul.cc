#include "weft/kernels/matmul.h"

#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/cpu/onednn_support.h"
#include "weft/kernels/formula.h"

namespace weft::kernels {
namespace {

constexpr PerDevice kMatmul(
    "matmul",
    [](const Signature& signature) {
      const bool is_wide = signature.outputs[0].dtype >= kFloat64;
      return is_wide ? cpu::prepare_eigen_matmul(signature) : cpu::prepare_onednn_matmul(signature);
    },
    WEFT_IF_CUDA(cuda::prepare_matmul));

// For integers, which the libraries lack, and for products that are really sums or outer products.
constexpr Formula kPlainMatmul("plain_matmul", [](Builder& b) {
  const Shape &left = b.input(0).strides(), &right = b.input(1).strides();
  const int64_t inner = b.input(0).sizes()[2];
  b.iterate(b.output(0).sizes() + Shape{inner}, 1 << 3);
  const Expr row = b.load(0, {left[0], left[1], 0, left[2]});
  const Expr terms = row * b.load(1, {right[0], 0, right[2], right[1]});
  const Expr total = inner == 1 ? terms : sum(terms);
  b.store_kept(0, b.input(2).defined ? total + b.load(2, {0, 0, b.input(2).strides()[0], 0}) : total);
});

Tensor usable(const Tensor& matrices, DType dtype) {
  if (matrices.dtype() == dtype && MatrixBatch(matrices.layout()).is_usable()) return matrices;
  Layout distinct = matrices.layout();
  if (distinct.strides[0] == 0) distinct.sizes[0] = 1;
  const Tensor copy = arranged(alias(matrices, distinct), dtype, contiguous_strides(distinct.sizes));
  return alias(copy, {matrices.sizes(), copy.layout().broadcast_strides(3), copy.layout().offset});
}

}  // namespace

MatrixBatch::MatrixBatch(const Layout& layout)
    : count(layout.sizes[0]),
      rows(layout.sizes[1]),
      cols(layout.sizes[2]),
      batch_stride(count == 1 ? 0 : layout.strides[0]) {
  const auto leading_if_inner = [&](int inner) {
    const int outer = 3 - inner;
    const int64_t distance = layout.sizes[outer] == 1 ? layout.sizes[inner] : layout.strides[outer];
    return (layout.sizes[inner] == 1 || layout.strides[inner] == 1) && distance >= layout.sizes[inner] ? distance : 0;
  };
  is_row_major = leading_if_inner(2) > 0;
  leading = leading_if_inner(is_row_major ? 2 : 1);
}

bool suits_small_gemm(const Signature& signature) {
  const OperandSpec& out = signature.outputs[0];
  constexpr double kMostMultiplications = 1 << 30;
  return signature.device.is_cuda() && out.dtype == kFloat32 && !signature.settings.vendor_kernels &&
         !signature.settings.deterministic &&
         static_cast<double>(out.sizes().product()) * static_cast<double>(signature.inputs[0].sizes()[2]) <=
             kMostMultiplications;
}

bool can_take_relu(const Primitive& primitive, const Signature& signature) {
  return &primitive == &kMatmul && suits_small_gemm(signature);
}

void matmul(const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& bias) {
  if (out.numel() == 0) return;
  if (out.size(0) > 1 && a.stride(0) == 0 && b.stride(0) == 0) {
    const auto first_of = [](const Tensor& x) {
      return alias(x, {x.sizes().with(0, 1), x.strides(), x.layout().offset});
    };
    const Tensor only = allocate_like(first_of(out), out.dtype());
    matmul(only, first_of(a), first_of(b), bias);
    return copy(out, only);
  }
  const bool is_cpu = out.device().is_cpu(), is_dot = out.size(1) * out.size(2) == 1;
  // Calling oneDNN takes longer than a small matrix-vector product.
  const bool is_slight = is_cpu && std::min(out.size(1), out.size(2)) == 1 && out.numel() * a.size(2) <= 1 << 14;
  if (!is_inexact(out.dtype()) || a.size(2) <= 1 || is_dot || is_slight)
    return submit({kPlainMatmul, {a, b, bias}, {out}});
  const DType dtype = is_cpu ? cpu::library_type(out.dtype()) : out.dtype();
  const Tensor product = dtype == out.dtype() ? out : allocate_like(out, dtype);
  const bool fuses_bias = bias.defined() && dtype <= kFloat32;
  const Tensor left = usable(a, dtype), right = usable(b, dtype);
  const Tensor fused_bias = fuses_bias ? arranged(bias, dtype, {1}) : Tensor();
  submit({kMatmul, {left, right, fused_bias}, {product}});
  if (bias.defined() && !fuses_bias) add(product, product, bias);
  if (dtype != out.dtype()) copy(out, product);
}

}  // namespace weft::kernels
