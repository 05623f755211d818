#pragma once

// PyTorch's initializers. Each overwrites a tensor, off the tape, and returns it.

#include <numbers>

#include "weft/core/tensor.h"

namespace weft::nn::init {

// For tensors of any shape. Random values come from the global generator.
const Tensor& constant_(const Tensor& tensor, const Scalar& value);
inline const Tensor& zeros_(const Tensor& tensor) { return constant_(tensor, 0); }
inline const Tensor& ones_(const Tensor& tensor) { return constant_(tensor, 1); }
const Tensor& uniform_(const Tensor& tensor, double low = 0, double high = 1);
const Tensor& normal_(const Tensor& tensor, double mean = 0, double deviation = 1);
// The bounds are values, not counts of deviations. They must come within 5 deviations of the mean.
const Tensor& trunc_normal_(const Tensor& tensor, double mean = 0, double deviation = 1, double low = -2,
                            double high = 2);

// The rest are for weights of shape (outputs, inputs, ...).
// Variance gain^2 * 2 / (fan in + fan out).
const Tensor& xavier_uniform_(const Tensor& weight, double gain = 1);
const Tensor& xavier_normal_(const Tensor& weight, double gain = 1);

// Fan in keeps the variance of the forward pass, and fan out that of the backward pass.
enum class Fan : uint8_t { kIn, kOut };
// PyTorch's calculate_gain("relu") and calculate_gain("tanh").
inline constexpr double kReluGain = std::numbers::sqrt2, kTanhGain = 5.0 / 3;

// Variance gain^2 / fan.
const Tensor& kaiming_uniform_(const Tensor& weight, Fan fan = Fan::kIn, double gain = kReluGain);
const Tensor& kaiming_normal_(const Tensor& weight, Fan fan = Fan::kIn, double gain = kReluGain);

// Orthonormal rows or columns, whichever are fewer, times `gain`. Dimensions after the first count as one.
const Tensor& orthogonal_(const Tensor& weight, double gain = 1);

}  // namespace weft::nn::init
