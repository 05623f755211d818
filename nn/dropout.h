#pragma once

#include "weft/core/tensor.h"

namespace weft::nn {

// dropout() with its random numbers already reserved from `counter` on.
Tensor drop(const Tensor& x, double p, int64_t counter);

void check_dropout_probability(const char* op, double p);
inline double dropout_scale(double p) { return p == 1 ? 0 : 1 / (1 - p); }

}  // namespace weft::nn
