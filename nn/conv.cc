#include "weft/nn/conv.h"

#include "weft/core/tensor_factory.h"
#include "weft/nn/conv_problem.h"
#include "weft/nn/pad.h"
#include "weft/ops/autocast.h"
#include "weft/ops/copy.h"

namespace weft::nn {
namespace {

// How far a filter reaches past its first tap.
Pair reach_of(const Tensor& weight, Pair dilation) {
  return {dilation.h * (weight.size(2) - 1), dilation.w * (weight.size(3) - 1)};
}

Pair response_size(Pair image, const Tensor& weight, const ConvOptions& o) {
  const auto length = [&](int64_t Pair::* side) -> int64_t {
    const int64_t reach = reach_of(weight, o.dilation).*side, slack = image.*side + 2 * o.padding.*side - reach - 1;
    return slack < 0 || reach < 0 || image.*side == 0 ? 0 : slack / o.stride.*side + 1;
  };
  return {length(&Pair::h), length(&Pair::w)};
}

// x has the role `given`.
void check_arguments(const char* op, int spatial_dims, const Tensor& x, const Tensor& weight,
                     const ConvOptions& options, ConvRole given) {
  check_floating(op, x);
  check_same_device(op, x, weight);
  const auto& [stride, padding, dilation, groups] = options;
  if (!stride.is_at_least(1) || !padding.is_at_least(0) || !dilation.is_at_least(1) || groups < 1) {
    fail(op, "stride ", stride, ", padding ", padding, ", dilation ", dilation, " or ", groups,
         " groups is out of range");
  }
  if (padding.keeps_size && stride.h * stride.w != 1) fail(op, "kSame padding needs a stride of 1, not ", stride);
  const bool has_ranks = weight.dim() == spatial_dims + 2 && (x.dim() == weight.dim() || x.dim() == weight.dim() - 1);
  const int64_t channels = has_ranks ? x.size(-1 - spatial_dims) : 0;
  if (!has_ranks || weight.size(0) % groups != 0 || channels % groups != 0 ||
      (given == kImage ? channels / groups != weight.size(1) : channels != weight.size(0))) {
    fail(op, "an input of shape ", x.sizes(), " does not fit a weight of shape ", weight.sizes(), " in ", groups,
         " groups");
  }
}

Tensor prepared(const Tensor& tensor) {
  return to_layout(tensor, autocast_type(tensor), library_strides(tensor.sizes(), tensor.dtype()));
}

Tensor run(const char* op, ConvRole unknown, const Shape& sizes, const Tensor& x, const Tensor& weight,
           const Tensor& bias, const ConvOptions& options) {
  ByRole<Tensor> tensors;
  const Tensor& input = tensors[unknown == kResponse ? kImage : kResponse] = prepared(x);
  check_same_kind(op, input, tensors[kFilter] = prepared(weight));
  if (!bias.defined()) return solve_conv(unknown, sizes, tensors, options);
  if (bias.sizes() != Shape{sizes[1]})
    fail(op, "a bias of shape ", bias.sizes(), " does not fit ", sizes[1], " output channels");
  const Tensor offsets = bias.to(autocast_type(bias));
  check_same_kind(op, input, offsets);
  return solve_conv(unknown, sizes, tensors, options, offsets.view({sizes[1], 1, 1}));
}

Tensor convolve(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias, ConvOptions options) {
  if (x.dim() == 3) return convolve(op, x.unsqueeze(0), weight, bias, options).squeeze(0);
  if (options.padding.keeps_size) {
    const auto [h, w] = reach_of(weight, options.dilation);
    options.padding = {h / 2, w / 2};
    return convolve(op, h % 2 > 0 || w % 2 > 0 ? pad(x, {0, w % 2, 0, h % 2}) : x, weight, bias, options);
  }
  const Pair size = response_size({x.size(2), x.size(3)}, weight, options);
  if (size.h == 0 || size.w == 0) {
    fail(op, "a weight of shape ", weight.sizes(), " does not fit within an input of shape ", x.sizes(),
         " with padding ", options.padding);
  }
  return run(op, kResponse, {x.size(0), weight.size(0), size.h, size.w}, x, weight, bias, options);
}

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, ConvOptions options) {
  check_arguments("conv2d", 2, x, weight, options, kImage);
  return convolve("conv2d", x, weight, bias, options);
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, ConvOptions options) {
  check_arguments("conv1d", 1, x, weight, options, kImage);
  for (const Pair pair : std::initializer_list<Pair>{options.stride, options.padding, options.dilation}) {
    if (pair.h != pair.w) fail("conv1d", "each option is one number, but one is ", pair);
  }
  options.stride.h = options.dilation.h = 1;
  options.padding.h = 0;
  return convolve("conv1d", x.unsqueeze(-2), weight.unsqueeze(2), bias, options).squeeze(-2);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias, ConvTransposeOptions options) {
  constexpr const char* kOp = "conv_transpose2d";
  const auto& [stride, padding, extra, groups, dilation] = options;
  const ConvOptions forward{stride, padding, dilation, groups};
  check_arguments(kOp, 2, x, weight, forward, kResponse);
  if (!extra.is_at_least(0) || extra.h >= std::max(stride.h, dilation.h) || extra.w >= std::max(stride.w, dilation.w))
    fail(kOp, "output_padding ", extra, " must be less than stride ", stride, " or dilation ", dilation);
  if (x.dim() == 3) return conv_transpose2d(x.unsqueeze(0), weight, bias, options).squeeze(0);
  const Pair reach = reach_of(weight, dilation),
             size{(x.size(2) - 1) * stride.h - 2 * padding.h + reach.h + extra.h + 1,
                  (x.size(3) - 1) * stride.w - 2 * padding.w + reach.w + extra.w + 1};
  if (std::min({size.h, size.w, x.size(2), x.size(3), weight.size(2), weight.size(3)}) < 1) {
    fail(kOp, "an input of shape ", x.sizes(), " and a weight of shape ", weight.sizes(),
         " leave nothing with padding ", padding);
  }
  // Output padding of a whole stride stands for further rows of zeros in x.
  const Pair more{extra.h / stride.h, extra.w / stride.w};
  return run(kOp, kImage, {x.size(0), weight.size(1) * groups, size.h, size.w},
             more.h + more.w > 0 ? pad(x, {0, more.w, 0, more.h}) : x, weight, bias, forward);
}

}  // namespace weft::nn
