#pragma once

#include "weft/core/tensor.h"

namespace weft::nn {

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

}  // namespace weft::nn
