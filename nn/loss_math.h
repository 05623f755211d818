#pragma once

// What the losses share.

#include "weft/autograd/modes.h"
#include "weft/kernels/op.h"
#include "weft/nn/loss.h"
#include "weft/ops/pointwise.h"

namespace weft::nn {

// Without overflow, for Exprs and Tensors.
template <class T>
T log_one_plus_exp(const T& x) {
  const T is_positive = x > 0;
  return where(is_positive, x, 0) + log1p(exp(where(is_positive, -x, x)));
}

inline DType loss_type(DType input) { return Autocast::dtype() ? kernels::compute_type(input) : input; }

inline Tensor reduce_losses(const Tensor& each, Reduce reduction) {
  if (reduction == Reduce::kNone) return each;
  if (reduction == Reduce::kMean) return each.mean();
  return reduction == Reduce::kSum || each.dim() == 0 ? each.sum() : each.sum() / each.size(0);
}

}  // namespace weft::nn
