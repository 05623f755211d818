#pragma once

// What the losses over integer classes share.

#include "weft/kernels/builder.h"
#include "weft/nn/loss_math.h"

namespace weft::nn {

inline constexpr int kClassDim = 1;

// Scalar 0 is the ignored index.
inline kernels::Expr is_ignored(kernels::Builder& b, const kernels::Expr& target) {
  return target == b.scalar(0, kInt64);
}
// The class, or -1 if it is ignored. One out of range is also a Fault.
kernels::Expr checked_class(kernels::Builder& b, const kernels::Expr& target, int64_t classes);

// `weight` may be undefined.
void check_class_loss(const char* op, const Tensor& scores, const Tensor& target, const Tensor& weight,
                      bool takes_probabilities);

struct ClassTargets {
  // Minus each row's score for its class, weighted, in the type that the scores are computed in.
  Tensor pick(const char* op, const Tensor& scores) const;
  // The divisor of a mean.
  Tensor total_weight(DType dtype) const;
  Tensor reduce(const Tensor& rows, Reduce reduction) const;

  Tensor target, weight;
  int64_t ignore_index;
};

}  // namespace weft::nn
