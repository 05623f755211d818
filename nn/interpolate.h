#pragma once

#include <optional>

#include "weft/core/tensor.h"

namespace weft::nn {

// kLinear is linear along every dimension after the channels. kBilinear is the same, but only for (N, C, H, W).
enum class Interpolation : uint8_t { kNearest, kLinear, kBilinear };

// The result's size, and how its samples are found.
struct InterpolateOptions {
  // Give one of the two: a size for each dimension after the channels, or a factor for them all.
  Shape size;
  std::optional<double> scale_factor;
  Interpolation mode = Interpolation::kNearest;
  // Whether the first and last samples keep their places, rather than the outer edges. Not for kNearest.
  bool align_corners = false;
};

// Resizes x, (N, C, ...), keeping its memory order. It does not smooth before shrinking.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

}  // namespace weft::nn
