#pragma once

#include <vector>

#include "weft/core/tensor.h"

namespace weft::optim {

// The gradients of many parameters, worked on together in a few launches.
class Gradients {
 public:
  // Leaves out parameters that have none. Throws unless the rest are real, on one device, and apart in memory.
  Gradients(const char* op, List<Tensor> parameters);

  const std::vector<Tensor>& tensors() const { return grads_; }

  // A float64 vector whose sum is that of all the squared elements. There must be a gradient.
  Tensor partial_squares() const;
  // In place, by a 0-d tensor.
  void multiply(const Tensor& factor) const;

 private:
  const char* op_;
  std::vector<Tensor> grads_;
};

}  // namespace weft::optim
