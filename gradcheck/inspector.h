#pragma once

// Finite differences along one variable, set against the tape's gradient of one weighted sum of the outputs.

#include "weft/gradcheck/probe.h"
#include "weft/gradcheck/slope.h"

namespace weft::checker {

inline double number(const Tensor& tensor) { return tensor.item<double>(); }
Tensor finite_part(const Tensor& tensor);

// Random values of either sign, none of them near 0, so that no coordinate goes unweighted.
Tensor random_weights(int64_t count, Device device, const Generator& generator);

class Inspector {
 public:
  Inspector(Probe& probe, size_t variable, double rtol);

  int64_t size() const { return origin_.numel(); }
  // How far each coordinate may reasonably move.
  const Tensor& reach() const { return reach_; }
  // How steeply each output changes along a direction; 0 for one that only jitters.
  Tensor sensitivities(const Tensor& direction) const;
  // The step of a one-sided difference that balances rounding against curvature.
  Tensor single_steps() const;

  // Along a direction. Nothing is forgiven, so that one small error among many right values shows.
  Finding along(const Tensor& direction, const Tensor& weights, const Tensor& gradient) const;
  // Along one coordinate. The scales are those of all the variable's slopes, and of the slopes of these outputs.
  Finding at(int64_t coordinate, const Tensor& weights, double claimed, double scale, double own_scale) const;
  // The coordinate that is most to blame for a failure along `direction`, by halving.
  int64_t blame(Tensor direction, const Tensor& weights, const Tensor& gradient) const;

 private:
  Claim claim_for(const Tensor& direction, const Tensor& weights, double slope, double sensitivity) const;

  Probe& probe_;
  size_t variable_;
  double rtol_;
  Tensor origin_, reach_;
};

}  // namespace weft::checker
