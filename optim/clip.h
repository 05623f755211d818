#pragma once

#include "weft/core/tensor.h"

namespace weft::optim {

// Shrinks the gradients, which must be on one device, so that their joint Euclidean norm is at most `max_norm`.
// Returns the norm from before, as a 0-d tensor on that device: float64 if a gradient is, and otherwise float32.
// It does not wait for the device.
Tensor clip_grad_norm_(List<Tensor> parameters, double max_norm);

}  // namespace weft::optim
