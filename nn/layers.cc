#include "weft/nn/layers.h"

#include <cmath>

#include "weft/core/tensor_factory.h"
#include "weft/nn/norm.h"
#include "weft/ops/creation.h"
#include "weft/ops/matmul.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/reduce.h"

namespace weft::nn {
namespace {

constexpr TensorOptions kTrained{.requires_grad = true};

// Uniform within 1 / sqrt(inputs per output), for the bias too.
void initialize(const char* op, Affine& layer, const Shape& sizes, bool has_bias) {
  check_sizes(op, sizes);
  const double bound = 1 / std::sqrt(std::max<int64_t>(sizes.slice(1, sizes.size()).product(), 1));
  layer.weight = empty(sizes).uniform_(-bound, bound).requires_grad_();
  if (has_bias) layer.bias = empty({sizes[0]}).uniform_(-bound, bound).requires_grad_();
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
  if (options.groups < 1 || in_channels % options.groups != 0 || out_channels % options.groups != 0) {
    fail("Conv2d", in_channels, " input and ", out_channels, " output channels do not divide into ", options.groups,
         " groups");
  }
  initialize("Conv2d", *this, {out_channels, in_channels / options.groups, kernel_size.h, kernel_size.w}, options.bias);
}

BatchNorm::BatchNorm(int spatial_dims, int64_t channels, BatchNormLayerOptions options)
    : spatial_dims_(spatial_dims), options_(options) {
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
  if (options.elementwise_affine) weight = ones(normalized_shape, kTrained);
  if (options.elementwise_affine && options.bias) bias = zeros(normalized_shape, kTrained);
}

Tensor LayerNorm::forward(const Tensor& x) { return layer_norm(x, normalized_shape_, weight, bias, eps_); }

Tensor Sigmoid::forward(const Tensor& x) { return sigmoid(x); }

Tensor Tanh::forward(const Tensor& x) { return tanh(x); }

Tensor Softmax::forward(const Tensor& x) { return softmax(x, dim_); }

}  // namespace weft::nn
