#pragma once

#include <memory>

namespace weft {

namespace autograd {
class Node;
}

// Where a tensor's gradient goes: to one output of a node on the tape. Empty if the tensor needs none.
class GradientEdge {
 public:
  GradientEdge() = default;
  GradientEdge(std::shared_ptr<autograd::Node> node, int output) : node_(std::move(node)), output_(output) {}
  GradientEdge(const GradientEdge&) = default;
  GradientEdge(GradientEdge&&) noexcept = default;
  GradientEdge& operator=(GradientEdge other) noexcept {
    node_.swap(other.node_);
    output_ = other.output_;
    return *this;
  }
  ~GradientEdge() {
    if (node_.use_count() == 1) release();
  }

  explicit operator bool() const { return node_ != nullptr; }
  const std::shared_ptr<autograd::Node>& node() const { return node_; }
  int output() const { return output_; }

 private:
  // Frees the node, and those that only it kept alive, in a loop: recursion would overflow on a long tape.
  void release() noexcept;

  std::shared_ptr<autograd::Node> node_;
  int output_ = 0;
};

}  // namespace weft
