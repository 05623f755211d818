#pragma once

#include "weft/core/tensor.h"
#include "weft/nn/pair.h"

namespace weft::nn {

struct ConvOptions {
  Pair stride = 1;
  Pair padding = 0;
  Pair dilation = 1;
  int64_t groups = 1;
};

// The cross-correlation of x, (N, C, H, W) or (C, H, W), with weight (K, C / groups, height, width), plus bias (K),
// which may be undefined. The result is channels-last in memory, so reshape() it rather than view().
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, ConvOptions options = {});

}  // namespace weft::nn
