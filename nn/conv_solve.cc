// The three passes of a convolution, and their gradients.

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/cpu/onednn_support.h"
#include "weft/nn/conv_problem.h"
#include "weft/ops/copy.h"

namespace weft::nn {
namespace {

using autograd::Saved;

constexpr PerDevice kConv("conv2d", cpu::prepare_onednn_conv, WEFT_IF_CUDA(cuda::prepare_cudnn_conv));

}  // namespace

void solve_arranged(ConvRole unknown, const ByRole<Tensor>& tensors, DType dtype, const ByRole<Shape>& strides,
                    const std::function<void(const ByRole<Tensor>&)>& solve) {
  ByRole<Tensor> laid;
  for (const ConvRole role : kGivenRoles[unknown]) laid[role] = kernels::arranged(tensors[role], dtype, strides[role]);
  const Tensor& out = tensors[unknown];
  const bool is_in_place = dtype == out.dtype() && out.layout().has_strides(strides[unknown]);
  laid[unknown] = is_in_place ? out : allocate("conv2d", out.sizes(), strides[unknown], dtype, out.device());
  solve(laid);
  if (!is_in_place) kernels::copy(out, laid[unknown]);
}

void submit_conv(const Primitive& primitive, ConvRole unknown, const ByRole<Tensor>& tensors,
                 const ConvOptions& options) {
  const auto [first, second] = kGivenRoles[unknown];
  submit({primitive, {tensors[first], tensors[second]}, {tensors[unknown]}, ConvProblem::attributes(unknown, options)});
}

void compute_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const Tensor& out = tensors[unknown];
  const bool is_cpu = out.device().is_cpu();
  if (std::ranges::any_of(tensors, [](const Tensor& tensor) { return tensor.numel() == 0; }))
    return kernels::fill(out, 0);
  if (is_direct_conv(tensors, options)) return direct_conv(unknown, tensors, options);
  if (is_cpu && out.dtype() == kFloat64) return conv_by_unfolding(unknown, tensors, options);
  if (is_thin_conv(unknown, tensors, options)) return thin_conv(unknown, tensors, options);
  const DType dtype = is_cpu ? kernels::cpu::library_type(out.dtype()) : out.dtype();
  ByRole<Shape> strides;
  for (const ConvRole role : {kImage, kFilter, kResponse})
    strides[role] = library_strides(tensors[role].sizes(), dtype);
  solve_arranged(unknown, tensors, dtype, strides,
                 [&](const ByRole<Tensor>& laid) { submit_conv(kConv, unknown, laid, options); });
}

Tensor solve_conv(ConvRole unknown, const Shape& sizes, ByRole<Tensor> tensors, const ConvOptions& options,
                  const Tensor& bias) {
  const auto [first, second] = kGivenRoles[unknown];
  const Tensor &a = tensors[first], &b = tensors[second];
  Tensor out = tensors[unknown] = allocate("conv2d", sizes, channels_last_strides(sizes), a.dtype(), a.device());
  compute_conv(unknown, tensors, options);
  if (bias.defined()) kernels::add(out, out, bias);
  if (!autograd::tracks({a, b, bias})) return out;
  autograd::record(
      "conv2d", {out}, {a, b, bias},
      [unknown, options, sizes = std::array{a.sizes(), b.sizes()},
       saved = std::array{Saved(a, b.requires_grad()), Saved(b, a.requires_grad())}](autograd::Backward& backward) {
        ByRole<Tensor> known;
        known[unknown] = backward.grad().dtype() == kFloat64 ? backward.grad() : channels_last(backward.grad());
        for (size_t input = 0; input < 2; ++input) {
          if (!backward.needs(input)) continue;
          known[kGivenRoles[unknown][1 - input]] = *saved[1 - input];
          backward.give(input, solve_conv(kGivenRoles[unknown][input], sizes[input], known, options));
        }
        backward.give(2, backward.grad());
      });
  return out;
}

}  // namespace weft::nn
