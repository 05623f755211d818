#pragma once

// Pooling of (N, C, H, W) or (C, H, W) tensors. Channels-last input gives channels-last output.

#include <optional>

#include "weft/core/tensor.h"
#include "weft/nn/pair.h"
#include "weft/ops/sort.h"

namespace weft::nn {

// Padding is never the maximum, and may be at most half the window.
struct MaxPoolOptions {
  // By default the window's size.
  std::optional<Pair> stride;
  Pair padding = 0;
  Pair dilation = 1;
  // Whether a last window may hang over the edge.
  bool ceil_mode = false;
};

// NaN counts as the largest value.
Tensor max_pool2d(const Tensor& x, Pair window, MaxPoolOptions options = {});
// Also gives each maximum's place in its image, as y * W + x.
ValuesAndIndices max_pool2d_with_indices(const Tensor& x, Pair window, MaxPoolOptions options = {});

// As in MaxPoolOptions, but the padding is zeros.
struct AvgPoolOptions {
  std::optional<Pair> stride;
  Pair padding = 0;
  bool ceil_mode = false;
  // Whether those zeros count in the divisor.
  bool count_include_pad = true;
};

// What a last window hangs over in ceil mode never counts.
Tensor avg_pool2d(const Tensor& x, Pair window, AvgPoolOptions options = {});

// Averages over windows that cover the image and give this many rows and columns.
Tensor adaptive_avg_pool2d(const Tensor& x, Pair output_size);

}  // namespace weft::nn
