#pragma once

// Under an Autocast, losses of half-precision inputs are float32.

#include "weft/core/tensor.h"

namespace weft::nn {

enum class Reduce : uint8_t { kNone, kMean, kSum };

struct CrossEntropyOptions {
  // Targets with this value count for nothing, in the mean's divisor too.
  int64_t ignore_index = -100;
  Reduce reduction = Reduce::kMean;
};

// Of logits (N, C, ...) or (C), and integer class targets of the same shape without C. A target out of range is an
// error, as in weft/ops/indexing.h.
Tensor cross_entropy(const Tensor& logits, const Tensor& target, CrossEntropyOptions options = {});

// One of the two shapes must broadcast to the other. (N, 1) against (N), which is nearly always a slip, is refused.
Tensor mse_loss(const Tensor& input, const Tensor& target, Reduce reduction = Reduce::kMean);
Tensor l1_loss(const Tensor& input, const Tensor& target, Reduce reduction = Reduce::kMean);
// Quadratic within `beta` of the target, and linear outside.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduce reduction = Reduce::kMean, double beta = 1);

}  // namespace weft::nn
