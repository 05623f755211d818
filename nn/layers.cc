#include "weft/nn/layers.h"

#include <cmath>

#include "weft/core/tensor_factory.h"
#include "weft/nn/embedding.h"
#include "weft/nn/norm.h"
#include "weft/ops/creation.h"
#include "weft/ops/matmul.h"

namespace weft::nn {
namespace {

constexpr TensorOptions kTrained{.requires_grad = true};

// Uniform within 1 / sqrt(inputs per output), for the bias too.
void initialize(const char* op, Affine& layer, const Shape& sizes, bool has_bias, std::optional<int64_t> outputs = {}) {
  check_sizes(op, sizes);
  const double bound = 1 / std::sqrt(std::max<int64_t>(sizes.slice(1, sizes.size()).product(), 1));
  layer.weight = empty(sizes).uniform_(-bound, bound).requires_grad_();
  if (has_bias) layer.bias = empty({outputs.value_or(sizes[0])}).uniform_(-bound, bound).requires_grad_();
}

void check_groups(const char* op, int64_t in_channels, int64_t out_channels, int64_t groups) {
  if (groups < 1 || in_channels % groups != 0 || out_channels % groups != 0)
    fail(op, in_channels, " input and ", out_channels, " output channels do not divide into ", groups, " groups");
}

void check_eps(const char* op, double eps) {
  if (!(eps >= 0)) fail(op, "eps must not be negative, but is ", eps);
}

}  // namespace

void Affine::list(Members& members) {
  members.parameter("weight", weight);
  members.parameter("bias", bias);
}

Linear::Linear(int64_t in_features, int64_t out_features, LinearOptions options) {
  initialize("Linear", *this, {out_features, in_features}, options.bias);
}

Tensor Linear::forward(const Tensor& x) { return linear(x, weight, bias); }

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, Pair kernel_size, Conv2dOptions options)
    : options_{options.stride, options.padding, options.dilation, options.groups} {
  check_groups("Conv2d", in_channels, out_channels, options.groups);
  initialize("Conv2d", *this, {out_channels, in_channels / options.groups, kernel_size.h, kernel_size.w}, options.bias);
}

Conv1d::Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size, Conv1dOptions options)
    : options_{options.stride, options.padding, options.dilation, options.groups} {
  check_groups("Conv1d", in_channels, out_channels, options.groups);
  initialize("Conv1d", *this, {out_channels, in_channels / options.groups, kernel_size}, options.bias);
}

ConvTranspose2d::ConvTranspose2d(int64_t in_channels, int64_t out_channels, Pair kernel_size,
                                 ConvTranspose2dOptions options)
    : options_{options.stride, options.padding, options.output_padding, options.groups, options.dilation} {
  check_groups("ConvTranspose2d", in_channels, out_channels, options.groups);
  initialize("ConvTranspose2d", *this, {in_channels, out_channels / options.groups, kernel_size.h, kernel_size.w},
             options.bias, out_channels);
}

BatchNorm::BatchNorm(int spatial_dims, int64_t channels, BatchNormLayerOptions options)
    : spatial_dims_(spatial_dims), options_(options) {
  check_eps("BatchNorm", options.eps);
  if (options.affine) {
    weight = ones({channels}, kTrained);
    bias = zeros({channels}, kTrained);
  }
  if (options.track_running_stats) {
    running_mean = zeros({channels});
    running_var = ones({channels});
    num_batches_tracked = zeros({}, {.dtype = kInt64});
  }
}

Tensor BatchNorm::forward(const Tensor& x) {
  check_defined("batch_norm", x);
  if (x.dim() != 2 + spatial_dims_ && (spatial_dims_ != 1 || x.dim() != 2)) {
    fail("batch_norm", "BatchNorm", spatial_dims_, "d does not take shape ", x.sizes());
  }
  Tensor y = batch_norm(x, running_mean, running_var, weight, bias,
                        {is_training() || !running_mean.defined(), options_.momentum, options_.eps});
  if (is_training() && num_batches_tracked.defined()) num_batches_tracked += 1;
  return y;
}

void BatchNorm::list(Members& members) {
  Affine::list(members);
  members.buffer("running_mean", running_mean);
  members.buffer("running_var", running_var);
  members.optional_buffer("num_batches_tracked", num_batches_tracked);
}

LayerNorm::LayerNorm(const Shape& normalized_shape, LayerNormOptions options)
    : normalized_shape_(normalized_shape), eps_(options.eps) {
  check_eps("LayerNorm", options.eps);
  if (options.elementwise_affine) weight = ones(normalized_shape, kTrained);
  if (options.elementwise_affine && options.bias) bias = zeros(normalized_shape, kTrained);
}

Tensor LayerNorm::forward(const Tensor& x) { return layer_norm(x, normalized_shape_, weight, bias, eps_); }

RMSNorm::RMSNorm(const Shape& normalized_shape, RMSNormOptions options)
    : normalized_shape_(normalized_shape), eps_(options.eps) {
  check_eps("RMSNorm", options.eps.value_or(0));
  if (options.elementwise_affine) weight = ones(normalized_shape, kTrained);
}

Tensor RMSNorm::forward(const Tensor& x) { return rms_norm(x, normalized_shape_, weight, eps_); }

GroupNorm::GroupNorm(int64_t groups, int64_t channels, GroupNormOptions options) : groups_(groups), eps_(options.eps) {
  check_eps("GroupNorm", options.eps);
  check_groups("GroupNorm", channels, channels, groups);
  if (!options.affine) return;
  weight = ones({channels}, kTrained);
  bias = zeros({channels}, kTrained);
}

Tensor GroupNorm::forward(const Tensor& x) { return group_norm(x, groups_, weight, bias, eps_); }

Embedding::Embedding(int64_t count, int64_t width, EmbeddingOptions options) : padding_idx_(options.padding_idx) {
  if (padding_idx_ && (*padding_idx_ < -count || *padding_idx_ >= count))
    fail("Embedding", "padding_idx ", *padding_idx_, " is out of range for ", count, " rows");
  weight = empty({count, width}).normal_();
  if (padding_idx_) weight[*padding_idx_].zero_();
  weight.requires_grad_();
}

Tensor Embedding::forward(const Tensor& indices) { return embedding(indices, weight, padding_idx_); }

}  // namespace weft::nn
