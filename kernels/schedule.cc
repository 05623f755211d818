#include "weft/kernels/schedule.h"

#include <algorithm>

namespace weft::kernels {
namespace {

// Accesses by the elements that they touch, most first. Writes win ties, and indices touch none.
std::vector<int> accesses_by_traffic(const Program& program) {
  std::vector<std::pair<int64_t, int>> ranked;
  for (const Node& node : program.nodes) {
    if (node.access == Node::kNone) continue;
    int64_t elements = node.op == Op::kIndex ? 0 : 1;
    for (int dim = 0; dim < program.sizes.size(); ++dim) {
      if (program.accesses[node.access].strides[dim] != 0) elements *= program.sizes[dim];
    }
    ranked.emplace_back(-2 * elements - (is_write(node.op) ? 1 : 0), node.access);
  }
  std::ranges::sort(ranked);
  std::vector<int> order;
  for (const auto& [traffic, access] : ranked) order.push_back(access);
  return order;
}

// The dimensions of size other than 1, innermost in memory first.
std::vector<int> dims_by_stride(const Program& program) {
  const std::vector<int> accesses = accesses_by_traffic(program);
  const auto is_inside = [&](int a, int b) {
    for (const int access : accesses) {
      const Shape& strides = program.accesses[access].strides;
      if (strides[a] != 0 && strides[b] != 0) return std::abs(strides[a]) < std::abs(strides[b]);
    }
    return false;
  };
  // An insertion sort, because accesses may disagree and the order is then not a strict one.
  std::vector<int> dims;
  for (int dim = program.sizes.size() - 1; dim >= 0; --dim) {
    if (program.sizes[dim] == 1) continue;
    auto place = dims.end();
    while (place != dims.begin() && is_inside(dim, *std::prev(place))) --place;
    dims.insert(place, dim);
  }
  return dims;
}

void push_axis(Axes& axes, const Program& program, int dim) {
  Axis axis{.size = program.sizes[dim]};
  for (const Access& access : program.accesses) axis.strides.push_back(access.strides[dim]);
  const auto continues = [&](int64_t inner, int64_t outer) { return inner * axes.back().size == outer; };
  if (!axes.empty() && axes.back().size != 0 && std::ranges::equal(axes.back().strides, axis.strides, continues)) {
    axes.back().size *= axis.size;
  } else {
    axes.push_back(std::move(axis));
  }
}

Space space_sweeping(const Program& program, DimMask swept) {
  Space space;
  const std::vector<int> dims = dims_by_stride(program);
  for (const int dim : dims) push_axis(has_dim(swept, dim) ? space.swept : space.kept, program, dim);
  space.swept_is_inner = dims.empty() || has_dim(swept, dims[0]);
  for (Axes* axes : {&space.kept, &space.swept}) {
    if (axes->empty()) axes->push_back({.strides = std::vector<int64_t>(program.accesses.size())});
  }
  return space;
}

}  // namespace

Space reduction_space(const Program& program) { return space_sweeping(program, program.reduced); }

Space flat_space(const Program& program) { return space_sweeping(program, all_dims(kMaxRank)); }

int transposed_axis(const Program& program, const Space& flat) {
  constexpr int64_t kWorthTiling = 8;
  const Axes& axes = flat.swept;
  for (int axis = 1; axis < std::ssize(axes); ++axis) {
    for (const Node& node : program.nodes) {
      const bool crosses =
          node.op == Op::kLoad && axes[axis].strides[node.access] == 1 && axes[0].strides[node.access] > 1;
      if (crosses && std::min(axes[0].size, axes[axis].size) >= kWorthTiling) return axis;
    }
  }
  return 0;
}

int leading_access(const Program& program) { return accesses_by_traffic(program)[0]; }

bool has_reduction(const Program& program) { return std::ranges::any_of(program.nodes, is_reduction, &Node::op); }

bool has_scatter(const Program& program) { return std::ranges::any_of(program.nodes, is_scatter, &Node::op); }

std::vector<bool> varies_along(const Program& program, const Axis& axis, bool is_kept) {
  std::vector<bool> varies;
  for (const Node& node : program.nodes) {
    bool changes = node.access != Node::kNone && axis.strides[node.access] != 0;
    for (const int arg : node.args) changes = changes || (arg != Node::kNone && varies[arg]);
    varies.push_back(is_reduction(node.op) ? is_kept : changes || is_scatter(node.op));
  }
  return varies;
}

std::vector<bool> varies_along(const Program& program, const Axes& axes, bool is_kept) {
  Axis any{.strides = std::vector<int64_t>(program.accesses.size())};
  for (const Axis& axis : axes) {
    for (size_t i = 0; i < any.strides.size(); ++i) any.strides[i] |= axis.strides[i];
  }
  return varies_along(program, any, is_kept);
}

Passes plan_passes(const Program& program, const Space& space) {
  Passes passes{.sweeps = {{}}, .is_swept = varies_along(program, space.swept, false)};
  // How many sweeps must finish before each node's value is known.
  std::vector<size_t> stages;
  std::vector<int> swept_writes;
  for (const Node& node : program.nodes) {
    const int number = static_cast<int>(stages.size());
    size_t stage = 0;
    for (const int arg : node.args) stage = std::max(stage, arg == Node::kNone ? 0 : stages[arg]);
    const bool is_swept_write = is_write(node.op) && passes.is_swept[number];
    if (is_reduction(node.op) || is_swept_write) passes.sweeps.resize(std::max(passes.sweeps.size(), stage + 1));
    if (is_reduction(node.op)) passes.sweeps[stage++].push_back(number);
    if (is_write(node.op)) (is_swept_write ? swept_writes : passes.kept_writes).push_back(number);
    stages.push_back(stage);
  }
  // Writing last lets an output be one of the inputs.
  passes.sweeps.back().append_range(swept_writes);
  return passes;
}

std::vector<bool> ends_as_half(const Program& program) {
  std::vector<bool> does(program.nodes.size(), true);
  for (size_t i = program.nodes.size(); i-- > 0;) {
    const auto& [op, dtype, args, access, value, op_name, message] = program.nodes[i];
    does[i] = does[i] && dtype == kFloat32;
    const bool is_smooth = op == Op::kNeg || op == Op::kExp || op == Op::kWhere || (op >= Op::kAdd && op <= Op::kDiv);
    if ((op == Op::kCast && is_half(dtype)) || (is_smooth && does[i])) continue;
    for (const int arg : args) {
      if (arg != Node::kNone) does[arg] = false;
    }
  }
  return does;
}

std::vector<bool> used_in_sweep(const Program& program, const Passes& passes, const std::vector<int>& roots) {
  std::vector<bool> is_used(program.nodes.size());
  for (int i = static_cast<int>(program.nodes.size()) - 1; i >= 0; --i) {
    if (!std::ranges::contains(roots, i) && !(is_used[i] && passes.is_swept[i])) continue;
    is_used[i] = true;
    for (const int arg : program.nodes[i].args) {
      if (arg != Node::kNone) is_used[arg] = true;
    }
  }
  return is_used;
}

int64_t swept_bytes(const Program& program, const Passes& passes, const std::vector<int>& roots) {
  const std::vector<bool> is_used = used_in_sweep(program, passes, roots);
  int64_t bytes = 0;
  for (size_t i = 0; i < is_used.size(); ++i) {
    const Node& node = program.nodes[i];
    if (is_used[i] && passes.is_swept[i] && (node.op == Op::kLoad || node.op == Op::kGather))
      bytes += itemsize(node.dtype);
  }
  return bytes;
}

Program store_early(const Program& program, Passes& passes) {
  std::vector<bool> waits;
  for (const Node& node : program.nodes)
    waits.push_back(is_reduction(node.op) ||
                    std::ranges::any_of(node.args, [&](int arg) { return arg != Node::kNone && waits[arg]; }));
  Program later = program;
  for (const int root : std::vector(passes.sweeps[1])) {
    const Node& store = program.nodes[root];
    if (store.op != Op::kStore || waits[root] || !passes.is_swept[store.args[0]]) continue;
    const auto has_target = [&](const Node& node) {
      return node.access != Node::kNone &&
             program.accesses[node.access].operand == program.accesses[store.access].operand;
    };
    if (std::ranges::count_if(program.nodes, has_target) > 1) continue;
    Program reloading = later;
    reloading.nodes[store.args[0]] = {.op = Op::kLoad, .dtype = store.dtype, .access = store.access};
    Passes moved = passes;
    std::erase(moved.sweeps[1], root);
    moved.sweeps[0].push_back(root);
    const auto traffic = [](const Program& first, const Program& second, const Passes& order) {
      return swept_bytes(first, order, order.sweeps[0]) + swept_bytes(second, order, order.sweeps[1]);
    };
    if (traffic(program, reloading, moved) >= traffic(program, later, passes)) continue;
    later = std::move(reloading);
    passes = std::move(moved);
  }
  return later;
}

}  // namespace weft::kernels
