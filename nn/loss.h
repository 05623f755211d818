#pragma once

// Under an Autocast, losses of half-precision inputs are float32.

#include "weft/core/tensor.h"

namespace weft::nn {

// How the elements' losses are combined. kNone keeps them all, and kBatchMean divides the sum by the size of the first
// dimension.
enum class Reduce : uint8_t { kNone, kMean, kSum, kBatchMean };

// By default, the mean over the targets that are not ignored.
struct CrossEntropyOptions {
  // Targets with this value count for nothing, in the mean's divisor too.
  int64_t ignore_index = -100;
  Reduce reduction = Reduce::kMean;
  // One per class. With integer targets, the mean divides by the sum of their weights.
  Tensor weight;
  // The share of each target that is spread evenly over the classes.
  double label_smoothing = 0;
};

// Of logits (N, C, ...) or (C). The target is integer classes, in the same shape without C, or probabilities, in the
// same shape. A class out of range is an error, as in weft/ops/indexing.h.
Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options = {});

// As in CrossEntropyOptions.
struct NllLossOptions {
  int64_t ignore_index = -100;
  Reduce reduction = Reduce::kMean;
  Tensor weight;
};

// The same from log-probabilities and integer classes.
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target, const NllLossOptions& options = {});

// For the rest, one of the two shapes must broadcast to the other. (N, 1) against (N), which is nearly always a slip,
// is refused.

// The squared and the absolute difference.
Tensor mse_loss(const Tensor& input, const Tensor& target, Reduce reduction = Reduce::kMean);
Tensor l1_loss(const Tensor& input, const Tensor& target, Reduce reduction = Reduce::kMean);
// Quadratic within `beta` of the target, and linear outside.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduce reduction = Reduce::kMean, double beta = 1);
// `delta` times that, so that it is half the squared error within `delta`.
Tensor huber_loss(const Tensor& input, const Tensor& target, Reduce reduction = Reduce::kMean, double delta = 1);

// Of log-probabilities against probabilities, or against their logarithms. The divergence itself is kBatchMean.
Tensor kl_div(const Tensor& input, const Tensor& target, Reduce reduction = Reduce::kMean, bool log_target = false);

// The weights may be undefined.
struct BinaryCrossEntropyOptions {
  Reduce reduction = Reduce::kMean;
  // Both broadcast to the logits. The second scales only the positive term.
  Tensor weight, pos_weight;
};

// Of sigmoid(logits) against probabilities, without overflow for large logits.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options = {});

}  // namespace weft::nn
