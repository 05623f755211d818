#include "weft/nn/conv.h"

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

constexpr ByRole<std::array<ConvRole, 2>> kOthers = {{{kFilter, kResponse}, {kImage, kResponse}, {kImage, kFilter}}};

void compute(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const Tensor& out = tensors[unknown];
  const bool is_cpu = out.device().is_cpu();
  if (std::ranges::any_of(tensors, [](const Tensor& tensor) { return tensor.numel() == 0; }))
    return kernels::fill(out, 0);
  if (is_cpu && out.dtype() == kFloat64) return conv_by_unfolding(unknown, tensors, options);
  if (is_thin_conv(unknown, tensors, options)) return thin_conv(unknown, tensors, options);
  const DType dtype = is_cpu ? kernels::cpu::library_type(out.dtype()) : out.dtype();
  const auto given = [&](int which) {
    const Tensor& tensor = tensors[kOthers[unknown][which]];
    return kernels::arranged(tensor, dtype, library_strides(tensor.sizes(), dtype));
  };
  const Tensor first = given(0), second = given(1);
  const Shape strides = library_strides(out.sizes(), dtype);
  const bool is_direct = dtype == out.dtype() && out.layout().has_strides(strides);
  const Tensor result = is_direct ? out : allocate("conv2d", out.sizes(), strides, dtype, out.device());
  submit({kConv, {first, second}, {result}, ConvProblem::attributes(unknown, options)});
  if (!is_direct) kernels::copy(out, result);
}

// The tensor in role `unknown`, of these sizes, from the other two. `bias` is (K, 1, 1) or undefined.
Tensor solve(ConvRole unknown, const Shape& sizes, ByRole<Tensor> tensors, const ConvOptions& options,
             const Tensor& bias = {}) {
  const auto [first, second] = kOthers[unknown];
  const Tensor &a = tensors[first], &b = tensors[second];
  Tensor out = tensors[unknown] = allocate("conv2d", sizes, channels_last_strides(sizes), a.dtype(), a.device());
  compute(unknown, tensors, options);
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
          known[kOthers[unknown][1 - input]] = *saved[1 - input];
          backward.give(input, solve(kOthers[unknown][input], sizes[input], known, options));
        }
        backward.give(2, backward.grad());
      });
  return out;
}

int64_t response_length(int64_t image, int64_t filter, int64_t stride, int64_t padding, int64_t dilation) {
  const int64_t slack = image + 2 * padding - dilation * (filter - 1) - 1;
  return slack < 0 || filter == 0 || image == 0 ? 0 : slack / stride + 1;
}

Tensor prepared(const Tensor& tensor) {
  return to_layout(tensor, autocast_type(tensor), library_strides(tensor.sizes(), tensor.dtype()));
}

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, ConvOptions options) {
  check_floating("conv2d", x);
  check_same_device("conv2d", x, weight);
  const auto& [stride, padding, dilation, groups] = options;
  if (!stride.is_at_least(1) || !padding.is_at_least(0) || !dilation.is_at_least(1) || groups < 1) {
    fail("conv2d", "stride ", stride, ", padding ", padding, ", dilation ", dilation, " or ", groups,
         " groups is out of range");
  }
  if (x.dim() < 3 || x.dim() > 4 || weight.dim() != 4 || x.size(-3) % groups != 0 ||
      x.size(-3) / groups != weight.size(1) || weight.size(0) % groups != 0) {
    fail("conv2d", "an input of shape ", x.sizes(), " does not fit a weight of shape ", weight.sizes(), " in ", groups,
         " groups");
  }
  if (x.dim() == 3) return conv2d(x.unsqueeze(0), weight, bias, options).squeeze(0);
  const Shape sizes{x.size(0), weight.size(0),
                    response_length(x.size(2), weight.size(2), stride.h, padding.h, dilation.h),
                    response_length(x.size(3), weight.size(3), stride.w, padding.w, dilation.w)};
  if (sizes[2] == 0 || sizes[3] == 0)
    fail("conv2d", "a weight of shape ", weight.sizes(), " does not fit within an input of shape ", x.sizes(),
         " with padding ", padding);

  const ByRole<Tensor> tensors = {prepared(x), prepared(weight)};
  check_same_kind("conv2d", tensors[kImage], tensors[kFilter]);
  if (!bias.defined()) return solve(kResponse, sizes, tensors, options);
  if (bias.sizes() != Shape{sizes[1]})
    fail("conv2d", "a bias of shape ", bias.sizes(), " does not fit a weight of shape ", weight.sizes());
  const Tensor offsets = bias.to(autocast_type(bias));
  check_same_kind("conv2d", tensors[kImage], offsets);
  return solve(kResponse, sizes, tensors, options, offsets.view({sizes[1], 1, 1}));
}

}  // namespace weft::nn
