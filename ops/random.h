#pragma once

// Random tensors. A value depends only on the generator's state and the element's row-major position, so every
// device draws the same numbers, up to the rounding of its math functions.

#include "weft/core/generator.h"
#include "weft/core/tensor.h"

namespace weft {

// Uniform in [0, 1).
Tensor rand(const Shape& sizes, TensorOptions options = {}, const Generator& generator = Generator::global());
// Normal with mean 0 and variance 1. A complex value has half of that variance in each part.
Tensor randn(const Shape& sizes, TensorOptions options = {}, const Generator& generator = Generator::global());
// Uniform integers in [low, high); int64 by default.
Tensor randint(int64_t low, int64_t high, const Shape& sizes, TensorOptions options = {},
               const Generator& generator = Generator::global());
// 0 to count - 1, shuffled; int64 by default.
Tensor randperm(int64_t count, TensorOptions options = {}, const Generator& generator = Generator::global());

// 1 with each element's probability, and otherwise 0, in the same dtype.
Tensor bernoulli(const Tensor& probabilities, const Generator& generator = Generator::global());
// `count` int64 categories for a vector of weights, or for each row of a matrix. Weights need not add up to 1.
Tensor multinomial(const Tensor& weights, int64_t count, bool replacement = false,
                   const Generator& generator = Generator::global());

}  // namespace weft
