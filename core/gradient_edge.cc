#include "weft/core/gradient_edge.h"

#include <vector>

namespace weft {

void GradientEdge::release() noexcept {
  using Nodes = std::vector<std::shared_ptr<autograd::Node>>;
  static thread_local constinit Nodes* waiting = nullptr;
  if (waiting != nullptr) return waiting->push_back(std::move(node_));
  Nodes nodes;
  waiting = &nodes;
  node_.reset();
  while (!nodes.empty()) {
    const auto last = std::move(nodes.back());
    nodes.pop_back();
  }
  waiting = nullptr;
}

}  // namespace weft
