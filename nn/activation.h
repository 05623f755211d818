#pragma once

#include "weft/core/generator.h"
#include "weft/core/tensor.h"

namespace weft::nn {

// max(x, 0), which keeps NaN. Its gradient at 0 is 0.
Tensor relu(const Tensor& x);

// PyTorch's approximate="none" and "tanh".
enum class GeluForm : uint8_t { kExact, kTanh };
// x times the standard normal distribution's cumulative probability at x.
Tensor gelu(const Tensor& x, GeluForm form = GeluForm::kExact);

// x * sigmoid(x).
Tensor silu(const Tensor& x);
// x where it is positive. Elsewhere, negative_slope * x, or alpha * (exp(x) - 1).
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
Tensor elu(const Tensor& x, double alpha = 1);
// log(1 + exp(beta * x)) / beta, or just x where beta * x is past the threshold.
Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20);

// In training, zeroes each element with probability p and scales the rest by 1 / (1 - p). It stores no mask: the
// backward pass draws the same numbers again.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true, const Generator& generator = Generator::global());

}  // namespace weft::nn
