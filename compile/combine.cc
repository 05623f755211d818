#include "weft/compile/combine.h"

#include <algorithm>
#include <functional>

#include "weft/core/layout.h"
#include "weft/kernels/expr.h"
#include "weft/kernels/schedule.h"

namespace weft::compiler {
namespace {

using kernels::Access;
using kernels::Node;
using kernels::Op;
using kernels::Program;

// Past these, a kernel runs out of registers or takes too long to compile.
constexpr size_t kMostNodes = 200, kMostAccesses = 24;
constexpr int64_t kMostReductions = 6;

// Makes one dimension two, of which the inner has size `inner`.
void split_dim(Program& program, int dim, int64_t inner) {
  program.sizes[dim] /= inner;
  program.sizes.insert(dim + 1, inner);
  program.reduced = (program.reduced & all_dims(dim + 1)) | (program.reduced >> dim << (dim + 1));
  for (Access& access : program.accesses) {
    access.strides.insert(dim + 1, access.strides[dim]);
    access.strides[dim] *= inner;
  }
}

int dim_with_stride(const Access& access, int64_t stride) {
  const auto found = std::ranges::find(access.strides, stride);
  return found == access.strides.end() ? -1 : static_cast<int>(found - access.strides.begin());
}

// Splits dimensions until the two accesses have the same sizes at the same strides, as after a reshape.
bool match_sizes(Program& a, int a_access, Program& b, int b_access) {
  for (int dim = 0; dim < a.sizes.size(); ++dim) {
    const int64_t stride = a.accesses[a_access].strides[dim];
    const int other = stride == 0 ? -1 : dim_with_stride(b.accesses[b_access], stride);
    if (other < 0 || a.sizes[dim] == b.sizes[other]) continue;
    const auto [smaller, larger] = std::minmax({a.sizes[dim], b.sizes[other]});
    Program& longer = a.sizes[dim] == larger ? a : b;
    if (larger % smaller != 0 || longer.sizes.size() == kMaxRank) return false;
    split_dim(longer, &longer == &a ? dim : other, smaller);
    dim = -1;
  }
  return true;
}

// `program` over a larger space, in which its dimension d is places[d].
void move_into(Program& program, const Shape& sizes, const Shape& places) {
  DimMask reduced = 0;
  for (int dim = 0; dim < places.size(); ++dim) reduced |= has_dim(program.reduced, dim) ? 1U << places[dim] : 0;
  for (Access& access : program.accesses) {
    Shape strides = Shape::filled(sizes.size(), 0);
    for (int dim = 0; dim < places.size(); ++dim) strides[places[dim]] = access.strides[dim];
    access.strides = strides;
  }
  program.sizes = sizes;
  program.reduced = reduced;
}

// Two programs over one space, in which an access of the first and a load of the second are the same.
struct LinedUp {
  Program first, second;
  // The dimensions that each one lacked, and is now repeated along.
  DimMask first_repeats = 0, second_repeats = 0;
};

std::optional<LinedUp> line_up(const Program& first, int store, const Program& second, int load) {
  const auto is_empty = [](const Program& program) { return program.sizes.product() == 0; };
  if (first.accesses[store].offset != second.accesses[load].offset || is_empty(first) || is_empty(second))
    return std::nullopt;
  LinedUp both{first, second};
  if (!match_sizes(both.first, store, both.second, load)) return std::nullopt;
  const bool first_is_smaller = both.first.sizes.size() < both.second.sizes.size();
  Program &smaller = first_is_smaller ? both.first : both.second, &larger = first_is_smaller ? both.second : both.first;
  const Shape inside = smaller.accesses[first_is_smaller ? store : load].strides,
              outside = larger.accesses[first_is_smaller ? load : store].strides;
  // Dimensions pair by size and stride. Among those of stride 0, any pairing is as good as another.
  Shape places;
  DimMask unpaired = all_dims(outside.size());
  for (int dim = 0; dim < inside.size(); ++dim) {
    int place = 0;
    while (place < outside.size() &&
           !(has_dim(unpaired, place) && outside[place] == inside[dim] && larger.sizes[place] == smaller.sizes[dim]))
      ++place;
    if (place == outside.size()) return std::nullopt;
    places.push_back(place);
    unpaired &= ~(1U << place);
  }
  move_into(smaller, larger.sizes, places);
  if (both.first.accesses[store] != both.second.accesses[load]) return std::nullopt;
  (first_is_smaller ? both.first_repeats : both.second_repeats) = unpaired;
  return both;
}

// Copies `source`'s nodes into `target`, except those for which `replace` gives a node of `target`, or kSkip.
constexpr int kKeep = -2, kSkip = -3;
std::vector<int> copy_nodes(Program& target, const Program& source, const std::function<int(const Node&)>& replace) {
  std::vector<int> copies;
  for (Node node : source.nodes) {
    if (const int replacement = replace(node); replacement != kKeep) {
      copies.push_back(replacement);
      continue;
    }
    node = with_copied_args(node, copies);
    if (node.access != Node::kNone) node.access = add_access(target, source.accesses[node.access]);
    copies.push_back(append(target, node).node());
  }
  return copies;
}

bool may_overlap(const Access& a, const Access& b, const Shape& sizes) {
  if (a.operand != b.operand || a.operand == Access::kNoOperand) return false;
  const auto layout_of = [&](const Access& access) {
    Layout layout{sizes, access.strides, access.offset};
    for (int dim = 0; dim < sizes.size(); ++dim) {
      layout.offset += std::min<int64_t>(layout.strides[dim], 0) * (sizes[dim] - 1);
      layout.strides[dim] = std::abs(layout.strides[dim]);
    }
    return layout;
  };
  return a.granule != 0 || b.granule != 0 || overlap(layout_of(a), layout_of(b));
}

// Within a kernel, a point of the space cannot see what another point writes.
bool crosses_points(const Program& first, const Program& second) {
  for (const Node& a : first.nodes) {
    for (const Node& b : second.nodes) {
      if (a.access == Node::kNone || b.access == Node::kNone || (!is_write(a.op) && !is_write(b.op))) continue;
      const Access &one = first.accesses[a.access], &other = second.accesses[b.access];
      if ((one != other || a.op == Op::kGather || b.op == Op::kGather) && may_overlap(one, other, first.sizes))
        return true;
    }
  }
  return false;
}

// One thread stores a reduction's result, and must not overwrite what the others are still reading.
bool overwrites_a_shared_input(const Program& program) {
  if (!has_reduction(program)) return false;
  const kernels::Passes passes = plan_passes(program, reduction_space(program));
  std::vector<bool> feeds_sweep(program.nodes.size());
  for (const std::vector<int>& roots : passes.sweeps) {
    for (const int root : roots) feeds_sweep[root] = true;
  }
  for (size_t i = program.nodes.size(); i-- > 0;) {
    const Node& node = program.nodes[i];
    if (!feeds_sweep[i]) continue;
    for (const int arg : node.args) {
      if (arg != Node::kNone) feeds_sweep[arg] = true;
    }
    const auto is_target = [&](int write) {
      return program.accesses[program.nodes[write].access] == program.accesses[node.access];
    };
    if (node.op == Op::kLoad && std::ranges::any_of(passes.kept_writes, is_target)) return true;
  }
  return false;
}

Merged merge_lined_up(const LinedUp& both) {
  const auto& [first, second, first_repeats, second_repeats] = both;
  const bool first_reduces = has_reduction(first), second_reduces = has_reduction(second);
  if (first_reduces && second_reduces && (first.reduced != second.reduced || (first_repeats | second_repeats) != 0)) {
    return {.obstacle = "they reduce over different dimensions"};
  }
  Program merged{"fused", first.sizes, first_reduces ? first.reduced : second_reduces ? second.reduced : 0};
  // A smaller program can only be the other's work per result.
  const DimMask repeats = first_repeats | second_repeats;
  if (repeats != 0 && (repeats != merged.reduced || (first_repeats != 0 ? first_reduces : second_reduces))) {
    return {.obstacle = "one's result is broadcast in the other"};
  }
  if (crosses_points(first, second))
    return {.obstacle = "one touches elements that the other writes from another position"};

  const auto store_to = [](const Program& program, const Access& access) {
    return std::ranges::find_if(program.nodes, [&](const Node& node) {
      return node.op == Op::kStore && program.accesses[node.access] == access;
    });
  };
  const std::vector<int> values = copy_nodes(merged, first, [&](const Node& node) {
    return node.op == Op::kStore && store_to(second, first.accesses[node.access]) != second.nodes.end() ? kSkip : kKeep;
  });
  copy_nodes(merged, second, [&](const Node& node) {
    const auto store = node.op == Op::kLoad ? store_to(first, second.accesses[node.access]) : first.nodes.end();
    return store == first.nodes.end() ? kKeep : values[store->args[0]];
  });
  const int64_t checks = count_checks(merged);
  merged = without_dead_code(merged);
  if (count_checks(merged) < checks) return {.obstacle = "a check would be lost"};
  if (repeats_a_store(merged)) return {.obstacle = "a reduction's result is overwritten"};
  if (overwrites_a_shared_input(merged)) return {.obstacle = "a reduction would overwrite its own input"};
  if (merged.nodes.size() > kMostNodes || merged.accesses.size() > kMostAccesses ||
      std::ranges::count_if(merged.nodes, kernels::is_reduction, &Node::op) > kMostReductions) {
    return {.obstacle = "the kernel would be too large"};
  }
  return {std::move(merged)};
}

// Lines the two up at a node of the first that `is_anchor`, and a load of the second from the same slot.
Merged merge_at(const Program& first, const Program& second, const std::function<bool(const Node&)>& is_anchor) {
  if (has_scatter(first) || has_scatter(second)) return {.obstacle = "one of them scatters"};
  Merged merged{.obstacle = "it reads the result at other positions than those where it is made"};
  for (const Node& anchor : first.nodes) {
    for (const Node& load : second.nodes) {
      if (!is_anchor(anchor) || load.op != Op::kLoad ||
          first.accesses[anchor.access].operand != second.accesses[load.access].operand)
        continue;
      if (const std::optional<LinedUp> both = line_up(first, anchor.access, second, load.access))
        merged = merge_lined_up(*both);
      if (merged.program) return merged;
    }
  }
  return merged;
}

bool covers_space(const Program& program, const Node& node) {
  return !program.sizes.empty() && !std::ranges::contains(program.accesses[node.access].strides, 0);
}

}  // namespace

bool repeats_a_store(const Program& program) {
  if (has_reduction(program)) return false;
  return std::ranges::any_of(program.nodes, [&](const Node& node) {
    if (node.op != Op::kStore) return false;
    for (int dim = 0; dim < program.sizes.size(); ++dim) {
      if (has_dim(program.reduced, dim) && program.accesses[node.access].strides[dim] == 0) return true;
    }
    return false;
  });
}

Merged merge(const Program& first, const Program& second) {
  return merge_at(first, second, [](const Node& node) { return node.op == Op::kStore; });
}

Merged merge_siblings(const Program& first, const Program& second) {
  if (has_reduction(first) || has_reduction(second)) return {.obstacle = "one of them reduces"};
  return merge_at(first, second, [&](const Node& node) { return node.op == Op::kLoad && covers_space(first, node); });
}

Merged merge_at_any_access(const Program& first, const Program& second) {
  return merge_at(first, second, [&](const Node& node) {
    return (node.op == Op::kLoad || node.op == Op::kStore) && covers_space(first, node);
  });
}

std::optional<Program> substitute(const Program& producer, const Program& consumer, int load) {
  const Node& store = *std::ranges::find(producer.nodes, Op::kStore, &Node::op);
  const std::optional<LinedUp> both = line_up(producer, store.access, consumer, consumer.nodes[load].access);
  if (!both || both->second_repeats != 0 || producer.nodes.size() + consumer.nodes.size() > kMostNodes)
    return std::nullopt;
  Program result{consumer.name, both->second.sizes, both->second.reduced};
  const std::vector<int> values =
      copy_nodes(result, both->first, [](const Node& node) { return node.op == Op::kStore ? kSkip : kKeep; });
  copy_nodes(result, both->second,
             [&](const Node& node) { return node == consumer.nodes[load] ? values[store.args[0]] : kKeep; });
  return without_dead_code(result);
}

}  // namespace weft::compiler
