#pragma once

#include "weft/core/generator.h"
#include "weft/core/tensor.h"

namespace weft::nn {

Tensor relu(const Tensor& x);

// PyTorch's approximate="none" and "tanh".
enum class GeluForm : uint8_t { kExact, kTanh };
Tensor gelu(const Tensor& x, GeluForm form = GeluForm::kExact);

// In training, zeroes each element with probability p and scales the rest by 1 / (1 - p). It stores no mask: the
// backward pass draws the same numbers again.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true, const Generator& generator = Generator::global());

}  // namespace weft::nn
