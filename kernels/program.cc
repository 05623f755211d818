#include "weft/kernels/program.h"

#include <algorithm>
#include <limits>

#include "weft/core/layout.h"

namespace weft::kernels {

bool does_work(const Program& program) {
  return !program.nodes.empty() && reduced_sizes(program.sizes, program.reduced, false).product() > 0;
}

int64_t count_checks(const Program& program) { return std::ranges::count(program.nodes, Op::kRequire, &Node::op); }

int add_access(Program& program, const Access& access) {
  const auto position = std::ranges::find(program.accesses, access) - program.accesses.begin();
  if (position == std::ssize(program.accesses)) program.accesses.push_back(access);
  return static_cast<int>(position);
}

Node with_copied_args(Node node, const std::vector<int>& copies) {
  for (int& arg : node.args) arg = arg == Node::kNone ? arg : copies[arg];
  return node;
}

bool is_dense(const Program& program, const Node& node) {
  return Layout{program.sizes, program.accesses[node.access].strides}.is_dense();
}

Scalar identity_of(Op reduction, DType dtype) {
  if (reduction == Op::kSum) return 0;
  if (reduction == Op::kProd) return 1;
  const bool lowest = reduction != Op::kMin;
  if (is_floating(dtype)) return (lowest ? -1 : 1) * std::numeric_limits<double>::infinity();
  const int64_t highest = dtype == kInt32 ? std::numeric_limits<int32_t>::max() : std::numeric_limits<int64_t>::max();
  return lowest ? -highest - 1 : highest;
}

}  // namespace weft::kernels
