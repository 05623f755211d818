// The passes that trade a load for the work that made its value.

#include <algorithm>
#include <ranges>
#include <utility>

#include "weft/compile/combine.h"
#include "weft/compile/passes.h"
#include "weft/kernels/expr.h"

namespace weft::compiler {
namespace {

using kernels::Node;
using kernels::Op;
using kernels::Program;

bool is_light(const Program& program, size_t most_nodes, int64_t most_exps = 0) {
  const auto is_costly = [](Op op) {
    return (is_library_op(op) && op != Op::kExp) || is_reduction(op) || is_scatter(op) || op == Op::kGather ||
           op == Op::kRequire || op == Op::kFaulted || op == Op::kPolygamma;
  };
  return std::ranges::count(program.nodes, Op::kStore, &Node::op) == 1 && program.nodes.size() <= most_nodes &&
         std::ranges::count(program.nodes, Op::kExp, &Node::op) <= most_exps &&
         std::ranges::none_of(program.nodes, is_costly, &Node::op);
}

// Whether computing the one stored value again costs no more than reading it.
bool is_cheap(const Program& program) {
  const std::vector<Node>& nodes = program.nodes;
  const auto count = [&](Op op) { return std::ranges::count(nodes, op, &Node::op); };
  if (!is_light(program, 24)) return false;
  // Arithmetic on a loaded value would keep that value alive, unless it is a single number.
  const auto is_single = [&](const Node& node) {
    return node.op != Op::kLoad || std::ranges::count(program.accesses[node.access].strides, 0) == program.sizes.size();
  };
  if (std::ranges::all_of(nodes, is_single)) return true;
  const bool only_converts = count(Op::kLoad) == 1 && count(Op::kCast) + 2 == std::ssize(nodes);
  return only_converts && itemsize(nodes.front().dtype) <= itemsize(nodes.back().dtype);
}

int64_t elements_of(const Program& program, const Node& node) {
  int64_t elements = 1;
  for (int dim = 0; dim < program.sizes.size(); ++dim)
    elements *= program.accesses[node.access].strides[dim] != 0 ? program.sizes[dim] : 1;
  return elements;
}

int64_t loaded_bytes(const Program& program) {
  int64_t bytes = 0;
  for (const Node& node : program.nodes)
    bytes += node.op == Op::kLoad ? elements_of(program, node) * itemsize(node.dtype) : 0;
  return bytes;
}

// How a program computes what it stores to one slot.
struct Recipe {
  Program program;
  // The slots from which it reads back the smaller results of that same program, such as a norm's statistics.
  std::set<int> own_results;
};

Recipe recipe_for(const Program& program, int slot) {
  Recipe recipe{program};
  recipe.program.reduced = 0;
  const auto slot_of = [&](const Node& node) {
    return node.access == Node::kNone ? View::kAbsent : program.accesses[node.access].operand;
  };
  for (size_t i = 0; i < program.nodes.size(); ++i) {
    const Node& node = program.nodes[i];
    if (!is_write(node.op) || slot_of(node) == slot) continue;
    recipe.program.nodes[i] = {Op::kLiteral, node.dtype};
    if (node.op != Op::kStore || elements_of(program, node) == program.sizes.product() ||
        std::ranges::count(program.nodes, slot_of(node), slot_of) > 1)
      continue;
    recipe.program.nodes[node.args[0]] = {.op = Op::kLoad, .dtype = node.dtype, .access = node.access};
    recipe.own_results.insert(slot_of(node));
  }
  recipe.program = without_dead_code(recipe.program);
  return recipe;
}

class Recomputer {
 public:
  Recomputer(Work& work, bool is_fused) : work_(work), is_fused_(is_fused), last_writers_(work.slots.size(), -1) {}

  void run() {
    for (int number = 0; number < std::ssize(work_.tasks); ++number) {
      Task& task = work_.tasks[number];
      const std::set<int> writes = effects_of(task, work_).writes;
      for (const int slot : writes) {
        if (slot != kFaultSlot) written_now_.insert(slot);
      }
      for (Program& program : task.programs) {
        for (int node = 0; node < std::ssize(program.nodes); ++node) node = replace(task, program, node) ? -1 : node;
      }
      for (const int slot : std::exchange(written_now_, {})) last_writers_[slot] = number;
    }
  }

 private:
  std::optional<Recipe> find_recipe(const Task& task, const Program& source, int slot) const {
    if (is_fused_) {
      Recipe recipe = recipe_for(source, slot);
      // One exponential, as in a sigmoid, costs less than the memory that it saves.
      return task.programs.size() == 1 && is_light(recipe.program, 40, 1) ? std::optional(std::move(recipe))
                                                                          : std::nullopt;
    }
    // Within a batch, it would give one tensor a launch of its own, and fusion does that better.
    const bool is_copy = std::ranges::contains(source.nodes, Op::kLoad, &Node::op) && !source.sizes.empty();
    return is_cheap(source) && !(is_copy && task.programs.size() > 1) ? std::optional(Recipe{source}) : std::nullopt;
  }

  bool replace(Task& task, Program& program, int node) {
    if (program.nodes[node].op != Op::kLoad) return false;
    const int slot = program.accesses[program.nodes[node].access].operand, writer = last_writers_[slot];
    if (writer < 0 || work_.slots[slot].preexists || work_.tasks[writer].programs.size() != 1) return false;
    const Task& producer = work_.tasks[writer];
    const std::optional<Recipe> recipe = find_recipe(task, producer.programs[0], slot);
    if (!recipe) return false;
    const auto has_changed = [&](int source) {
      return last_writers_[source] >= writer + (recipe->own_results.contains(source) ? 1 : 0) ||
             written_now_.contains(source);
    };
    Effects effects = effects_of({.programs = {recipe->program}}, work_);
    effects.reads.erase(kFaultSlot);
    if (std::ranges::any_of(effects.reads, has_changed)) return false;
    std::optional<Program> combined = substitute(recipe->program, program, node);
    if (!combined || (is_fused_ && (loaded_bytes(*combined) >= loaded_bytes(program) ||
                                    count_checks(*combined) < count_checks(program))))
      return false;
    program = *std::move(combined);
    // Each name once, or a recurrence would double the list at every step.
    for (const std::string& op : std::views::reverse(producer.ops)) {
      if (task.programs.size() == 1 && !std::ranges::contains(task.ops, op)) task.ops.insert(task.ops.begin(), op);
    }
    return true;
  }

  Work& work_;
  bool is_fused_;
  std::vector<int> last_writers_;
  std::set<int> written_now_;
};

}  // namespace

void recompute_cheap_values(Work& work) { Recomputer(work, false).run(); }

void recompute_from_shared_loads(Work& work) { Recomputer(work, true).run(); }

}  // namespace weft::compiler
