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

void compute_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const Tensor& out = tensors[unknown];
  const bool is_cpu = out.device().is_cpu();
  if (std::ranges::any_of(tensors, [](const Tensor& tensor) { return tensor.numel() == 0; }))
    return kernels::fill(out, 0);
  if (is_direct_conv(tensors, options)) return direct_conv(unknown, tensors, options);
  if (is_cpu && out.dtype() == kFloat64) return conv_by_unfolding(unknown, tensors, options);
  if (is_thin_conv(unknown, tensors, options)) return thin_conv(unknown, tensors, options);
  const DType dtype = is_cpu ? kernels::cpu::library_type(out.dtype()) : out.dtype();
  const auto given = [&](int which) {
    const Tensor& tensor = tensors[kGivenRoles[unknown][which]];
    return kernels::arranged(tensor, dtype, library_strides(tensor.sizes(), dtype));
  };
  const Tensor first = given(0), second = given(1);
  const Shape strides = library_strides(out.sizes(), dtype);
  const bool is_in_place = dtype == out.dtype() && out.layout().has_strides(strides);
  const Tensor result = is_in_place ? out : allocate("conv2d", out.sizes(), strides, dtype, out.device());
  submit({kConv, {first, second}, {result}, ConvProblem::attributes(unknown, options)});
  if (!is_in_place) kernels::copy(out, result);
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
