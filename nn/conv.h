#pragma once

#include "weft/core/tensor.h"
#include "weft/nn/pair.h"

namespace weft::nn {

// Zeros around an image: one size, two, or kSame.
struct Padding : Pair {
  using Pair::Pair;
  constexpr Padding(Pair sizes, bool keeps_size = false) : Pair(sizes), keeps_size(keeps_size) {}

  bool keeps_size = false;
};

// PyTorch's padding="same", for a stride of 1. An odd total puts the extra zero last.
inline constexpr Padding kSame(Pair(0), true);

// `dilation` spaces the kernel's taps. With `groups`, each run of input channels has its own run of outputs.
struct ConvOptions {
  Pair stride = 1;
  Padding padding = 0;
  Pair dilation = 1;
  int64_t groups = 1;
};

// The cross-correlation of x, (N, C, H, W) or (C, H, W), with weight (K, C / groups, height, width), plus bias (K),
// which may be undefined. The result is channels-last in memory, so reshape() it rather than view().
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, ConvOptions options = {});
// The same for x of (N, C, L) or (C, L), and weight (K, C / groups, length). Each option is one number.
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, ConvOptions options = {});

// Those of the convolution that is transposed: a stride enlarges the result, and padding trims it.
struct ConvTransposeOptions {
  Pair stride = 1;
  Pair padding = 0;
  // Extra rows and columns at the end, which a strided convolution would have dropped.
  Pair output_padding = 0;
  int64_t groups = 1;
  Pair dilation = 1;
};

// conv2d's gradient with respect to its input, for weight (C, K / groups, height, width).
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        ConvTransposeOptions options = {});

}  // namespace weft::nn
