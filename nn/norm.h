#pragma once

#include <optional>

#include "weft/core/tensor.h"

namespace weft::nn {

// `momentum` is the batch's share in the running statistics, and `eps` is added to the variance.
struct BatchNormOptions {
  // Whether to use the batch's own statistics, and move the running ones toward them.
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};

// Normalizes each channel of x, (N, C, ...). The other tensors are (C) and may be undefined, except that the running
// statistics are needed outside training. With a half-precision x, they may be float32.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight = {},
                  const Tensor& bias = {}, BatchNormOptions options = {});

// Normalizes over x's last dimensions, which must be `normalized_shape`, the shape of the weight and bias too.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);
// The same without subtracting the mean. By default, eps is the rounding error of the type that x is computed in.
Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {},
                std::optional<double> eps = {});

// Normalizes each sample of x, (N, C, ...), over each of `groups` runs of channels. The weight and bias are (C).
Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

}  // namespace weft::nn
