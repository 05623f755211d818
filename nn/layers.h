#pragma once

// Modules for the functions of the same names. Parameters have PyTorch's names, shapes and initial distributions,
// and start as float32 on the CPU.

#include "weft/nn/conv.h"
#include "weft/nn/function_layers.h"

namespace weft::nn {

// A layer with a weight and a bias, either of which may be undefined.
class Affine : public Layer {
 public:
  void list(Members& members) override;

  Tensor weight, bias;
};

// In these options, `bias` and `affine` say whether the layer has those parameters. Other fields are the function's.
struct LinearOptions {
  bool bias = true;
};

// From (..., in_features) to (..., out_features). The weight is (out_features, in_features).
class Linear : public Affine {
 public:
  Linear(int64_t in_features, int64_t out_features, LinearOptions options = {});
  Tensor forward(const Tensor& x) override;
};

// ConvOptions, and whether there is a bias.
struct Conv2dOptions {
  Pair stride = 1;
  Padding padding = 0;
  Pair dilation = 1;
  int64_t groups = 1;
  bool bias = true;
};

// For (N, C, H, W) or (C, H, W). The weight is (out_channels, in_channels / groups, height, width).
class Conv2d : public Affine {
 public:
  Conv2d(int64_t in_channels, int64_t out_channels, Pair kernel_size, Conv2dOptions options = {});
  Tensor forward(const Tensor& x) override { return conv2d(x, weight, bias, options_); }

 private:
  ConvOptions options_;
};

// Give each size as one number.
using Conv1dOptions = Conv2dOptions;

// For (N, C, L) or (C, L). The weight is (out_channels, in_channels / groups, kernel_size).
class Conv1d : public Affine {
 public:
  Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size, Conv1dOptions options = {});
  Tensor forward(const Tensor& x) override { return conv1d(x, weight, bias, options_); }

 private:
  ConvOptions options_;
};

// ConvTransposeOptions, and whether there is a bias, in PyTorch's order.
struct ConvTranspose2dOptions {
  Pair stride = 1;
  Pair padding = 0;
  Pair output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  Pair dilation = 1;
};

// The weight is (in_channels, out_channels / groups, height, width).
class ConvTranspose2d : public Affine {
 public:
  ConvTranspose2d(int64_t in_channels, int64_t out_channels, Pair kernel_size, ConvTranspose2dOptions options = {});
  Tensor forward(const Tensor& x) override { return conv_transpose2d(x, weight, bias, options_); }

 private:
  ConvTransposeOptions options_;
};

// `momentum` is each batch's share in the running statistics.
struct BatchNormLayerOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;
  // Without running statistics, evaluation uses each batch's own.
  bool track_running_stats = true;
};

// What BatchNorm1d and BatchNorm2d share. Training needs more than one value for each channel.
class BatchNorm : public Affine {
 public:
  Tensor forward(const Tensor& x) override;
  void list(Members& members) override;

  // Buffers, which are undefined without track_running_stats.
  Tensor running_mean, running_var, num_batches_tracked;

 protected:
  BatchNorm(int spatial_dims, int64_t channels, BatchNormLayerOptions options);

 private:
  int spatial_dims_;
  BatchNormLayerOptions options_;
};

// For (N, C) or (N, C, L).
class BatchNorm1d : public BatchNorm {
 public:
  explicit BatchNorm1d(int64_t channels, BatchNormLayerOptions options = {}) : BatchNorm(1, channels, options) {}
};

// For (N, C, H, W).
class BatchNorm2d : public BatchNorm {
 public:
  explicit BatchNorm2d(int64_t channels, BatchNormLayerOptions options = {}) : BatchNorm(2, channels, options) {}
};

// Without `elementwise_affine` there is neither a weight nor a bias.
struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
};

// Normalizes over the last dimensions, or the last one, which must have these sizes.
class LayerNorm : public Affine {
 public:
  explicit LayerNorm(const Shape& normalized_shape, LayerNormOptions options = {});
  explicit LayerNorm(int64_t width, LayerNormOptions options = {}) : LayerNorm(Shape{width}, options) {}
  Tensor forward(const Tensor& x) override;

 private:
  Shape normalized_shape_;
  double eps_;
};

// The default eps is that of rms_norm().
struct RMSNormOptions {
  std::optional<double> eps;
  bool elementwise_affine = true;
};

// Like LayerNorm, but it keeps the mean and has no bias.
class RMSNorm : public Affine {
 public:
  explicit RMSNorm(const Shape& normalized_shape, RMSNormOptions options = {});
  explicit RMSNorm(int64_t width, RMSNormOptions options = {}) : RMSNorm(Shape{width}, options) {}
  Tensor forward(const Tensor& x) override;

 private:
  Shape normalized_shape_;
  std::optional<double> eps_;
};

// With `affine`, each channel has a weight and a bias.
struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
};

// For (N, channels, ...), where `groups` divides `channels`. Training and evaluation are alike.
class GroupNorm : public Affine {
 public:
  GroupNorm(int64_t groups, int64_t channels, GroupNormOptions options = {});
  Tensor forward(const Tensor& x) override;

 private:
  int64_t groups_;
  double eps_;
};

// By default every row is trained.
struct EmbeddingOptions {
  // This row starts as zeros, and gets no gradient.
  std::optional<int64_t> padding_idx;
};

// From integer indices (...) to (..., width). The weight is (count, width), and there is no bias.
class Embedding : public Affine {
 public:
  Embedding(int64_t count, int64_t width, EmbeddingOptions options = {});
  Tensor forward(const Tensor& indices) override;

 private:
  std::optional<int64_t> padding_idx_;
};

}  // namespace weft::nn
