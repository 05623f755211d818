#pragma once

#include <functional>

#include "weft/core/tensor.h"

namespace weft::optim {

// The loss at some distance along a direction, with its derivative along that direction and its whole gradient.
struct Trial {
  double distance, loss, slope;
  Tensor grad;
};

struct SearchLimits {
  // After the first.
  int64_t more_trials;
  // Distances closer than this count as the same.
  double resolution;
};

// Finds a point that meets the strong Wolfe conditions, or the best one that the limits allow: algorithms 3.5 and 3.6
// of Nocedal and Wright, with PyTorch's constants and safeguards. `start` is at distance 0, and slopes down.
Trial search_strong_wolfe(const std::function<Trial(double distance)>& try_at, const Trial& start,
                          double first_distance, SearchLimits limits);

}  // namespace weft::optim
