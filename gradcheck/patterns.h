#pragma once

#include <string>

#include "weft/core/tensor.h"

namespace weft::checker {

// What is known of a wrong gradient. Vectors are coordinates, as in probe.h.
struct Evidence {
  Tensor model;
  // The tape's gradient of the weighted outputs, and the true one. That may be NaN where it was not measured.
  Tensor analytic, numeric;
  // The tape's for other weights, and for the conjugate weights.
  Tensor for_other_weights, for_conjugate_weights;
  // Optional: (variable's coordinates, outputs' coordinates).
  Tensor analytic_jacobian, numeric_jacobian;
};

// A sentence on how many coordinates are wrong, and one on the likely slip if there is a pattern.
std::string describe_pattern(const Evidence& evidence);

}  // namespace weft::checker
