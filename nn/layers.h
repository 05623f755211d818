#pragma once

// Modules for the functions of the same names. Parameters have PyTorch's names, shapes and initial distributions,
// and start as float32 on the CPU.

#include "weft/nn/activation.h"
#include "weft/nn/conv.h"
#include "weft/nn/module.h"
#include "weft/nn/pool.h"

namespace weft::nn {

// A layer with a weight and a bias, either of which may be undefined.
class Affine : public Layer {
 public:
  void list(Members& members) override;

  Tensor weight, bias;
};

struct LinearOptions {
  bool bias = true;
};

class Linear : public Affine {
 public:
  Linear(int64_t in_features, int64_t out_features, LinearOptions options = {});
  Tensor forward(const Tensor& x) override;
};

struct Conv2dOptions {
  Pair stride = 1;
  Pair padding = 0;
  Pair dilation = 1;
  int64_t groups = 1;
  bool bias = true;
};

class Conv2d : public Affine {
 public:
  Conv2d(int64_t in_channels, int64_t out_channels, Pair kernel_size, Conv2dOptions options = {});
  Tensor forward(const Tensor& x) override { return conv2d(x, weight, bias, options_); }

 private:
  ConvOptions options_;
};

struct BatchNormLayerOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;
  // Without running statistics, evaluation uses each batch's own.
  bool track_running_stats = true;
};

class BatchNorm : public Affine {
 public:
  Tensor forward(const Tensor& x) override;
  void list(Members& members) override;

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

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
};

class LayerNorm : public Affine {
 public:
  explicit LayerNorm(const Shape& normalized_shape, LayerNormOptions options = {});
  explicit LayerNorm(int64_t width, LayerNormOptions options = {}) : LayerNorm(Shape{width}, options) {}
  Tensor forward(const Tensor& x) override;

 private:
  Shape normalized_shape_;
  double eps_;
};

class ReLU : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return relu(x); }
};

class GELU : public Layer {
 public:
  explicit GELU(GeluForm form = GeluForm::kExact) : form_(form) {}
  Tensor forward(const Tensor& x) override { return gelu(x, form_); }

 private:
  GeluForm form_;
};

class Sigmoid : public Layer {
 public:
  Tensor forward(const Tensor& x) override;
};

class Tanh : public Layer {
 public:
  Tensor forward(const Tensor& x) override;
};

class Softmax : public Layer {
 public:
  explicit Softmax(int64_t dim) : dim_(dim) {}
  Tensor forward(const Tensor& x) override;

 private:
  int64_t dim_;
};

class Dropout : public Layer {
 public:
  explicit Dropout(double p = 0.5) : p_(p) {}
  Tensor forward(const Tensor& x) override { return dropout(x, p_, is_training()); }

 private:
  double p_;
};

class MaxPool2d : public Layer {
 public:
  explicit MaxPool2d(Pair window, MaxPoolOptions options = {}) : window_(window), options_(options) {}
  Tensor forward(const Tensor& x) override { return max_pool2d(x, window_, options_); }

 private:
  Pair window_;
  MaxPoolOptions options_;
};

class AvgPool2d : public Layer {
 public:
  explicit AvgPool2d(Pair window, AvgPoolOptions options = {}) : window_(window), options_(options) {}
  Tensor forward(const Tensor& x) override { return avg_pool2d(x, window_, options_); }

 private:
  Pair window_;
  AvgPoolOptions options_;
};

class Flatten : public Layer {
 public:
  explicit Flatten(int64_t start_dim = 1, int64_t end_dim = -1) : start_dim_(start_dim), end_dim_(end_dim) {}
  Tensor forward(const Tensor& x) override { return x.flatten(start_dim_, end_dim_); }

 private:
  int64_t start_dim_, end_dim_;
};

}  // namespace weft::nn
