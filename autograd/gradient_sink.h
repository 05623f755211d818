#pragma once

// Takes leaves' gradients out of a backward pass as soon as each is complete, so that data parallelism can send them
// while the rest of the pass runs.

#include <memory>
#include <optional>
#include <vector>

#include "weft/core/tensor.h"

namespace weft::autograd {

class Node;

// Stands in for the accumulation into grad() of some leaves, during its lifetime. weft::grad() does not use it.
class GradientSink {
 public:
  // One backward pass that reaches some of the leaves. If the pass throws, this is destroyed unfinished.
  class Pass {
   public:
    virtual ~Pass() = default;

    // Called once for each leaf that is reached, after its hooks. The gradient may be undefined.
    virtual void take(size_t position, Tensor grad) = 0;
    // Sets the leaves' grad().
    virtual void finish() = 0;
  };

  // Throws, naming `op`, if a leaf already has a sink.
  GradientSink(const char* op, std::vector<Tensor> leaves);
  virtual ~GradientSink();
  GradientSink(const GradientSink&) = delete;
  GradientSink& operator=(const GradientSink&) = delete;

  // Given the positions of the leaves that the pass will reach. With a null result, they accumulate as usual.
  virtual std::shared_ptr<Pass> begin_pass(const std::vector<size_t>& reached) = 0;

  // A leaf's sink, and its position among that sink's leaves.
  struct Place {
    GradientSink* sink;
    size_t position;
  };

  // For the engine: whether any leaf has a sink, and where the gradient of a leaf's node goes.
  static bool is_any_open();
  static std::optional<Place> place_of(const Node& leaf);

 private:
  std::vector<Tensor> leaves_;
};

// The leaf into whose grad() a node without inputs adds; null if it is gone, or has been frozen or moved since.
std::shared_ptr<TensorImpl> leaf_of(const Node& node);

}  // namespace weft::autograd
