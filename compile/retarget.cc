// The passes that change which slots a kernel uses.

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "weft/compile/passes.h"
#include "weft/kernels/expr.h"
#include "weft/kernels/schedule.h"

namespace weft::compiler {
namespace {

using kernels::Access;
using kernels::Node;
using kernels::Op;
using kernels::Program;

// The tasks that use one slot, in order.
struct Users {
  std::vector<int> readers, writers;
};

std::map<int, Users> users_of_slots(const Work& work) {
  std::map<int, Users> users;
  for (int number = 0; number < std::ssize(work.tasks); ++number) {
    const Effects effects = effects_of(work.tasks[number], work);
    for (const int slot : effects.reads) users[slot].readers.push_back(number);
    for (const int slot : effects.writes) users[slot].writers.push_back(number);
  }
  return users;
}

// Whether the node is the program's only use of its slot, and has an element of its own at every point.
bool is_sole_use(const Program& program, const Node& node) {
  const Access& access = program.accesses[node.access];
  const auto has_slot = [&](const Node& other) {
    return other.access != Node::kNone && program.accesses[other.access].operand == access.operand;
  };
  return std::ranges::count_if(program.nodes, has_slot) == 1 && is_dense(program, node);
}

// The two ends of a task that only casts adjacent elements, each to the same position in another slot.
struct Conversion {
  Access wide, narrow;
  bool narrows;
};

// If the task is one, and its wide end is the whole of a temporary.
std::optional<Conversion> as_conversion(const Task& task, const Work& work) {
  if (task.programs.size() != 1) return std::nullopt;
  const Program& program = task.programs[0];
  if (!std::ranges::equal(program.nodes, std::array{Op::kLoad, Op::kCast, Op::kStore}, {}, &Node::op))
    return std::nullopt;
  const Access &from = program.accesses[program.nodes[0].access], &to = program.accesses[program.nodes[2].access];
  const bool narrows = itemsize(to.dtype) < itemsize(from.dtype);
  const Conversion ends{narrows ? from : to, narrows ? to : from, narrows};
  const Slot& wide = work.slots[ends.wide.operand];
  const bool is_whole = wide.is_temporary() && wide.bytes == program.sizes.product() * itemsize(ends.wide.dtype);
  const bool is_parallel = from.strides == to.strides && from.offset == to.offset;
  return is_whole && is_parallel && is_sole_use(program, program.nodes[0]) ? std::optional(ends) : std::nullopt;
}

// Uses the narrow end wherever it used the wide one, and casts in its registers.
Program on_narrow_end(const Program& program, const Conversion& ends) {
  Program result{program.name, program.sizes, program.reduced};
  std::vector<int> copies;
  for (Node node : program.nodes) {
    node = with_copied_args(node, copies);
    const DType dtype = node.dtype;
    if (node.access != Node::kNone) {
      Access access = program.accesses[node.access];
      if (access.operand == ends.wide.operand) {
        access.operand = ends.narrow.operand;
        access.alignment = ends.narrow.alignment;
        access.dtype = node.dtype = ends.narrow.dtype;
        if (ends.narrows) node.args[0] = materialize(result, {result, node.args[0]}, node.dtype).node();
      }
      node.access = add_access(result, access);
    }
    const kernels::Expr copy = append(result, node);
    copies.push_back((is_write(node.op) ? copy : materialize(result, copy, dtype)).node());
  }
  return without_dead_code(result);
}

// The slots of a store, and of a load that it may overwrite. The last store is taken, since an earlier one may be
// better made early and read back.
std::optional<std::pair<int, int>> find_overwrite(const Work& work, int number, std::map<int, Users>& users) {
  const Program& program = work.tasks[number].programs[0];
  const auto suits = [&](const Node& node, Op op) {
    return node.op == op && work.slots[program.accesses[node.access].operand].is_temporary() &&
           is_sole_use(program, node);
  };
  for (const Node& store : std::views::reverse(program.nodes)) {
    for (const Node& load : program.nodes) {
      if (!suits(store, Op::kStore) || !suits(load, Op::kLoad)) continue;
      Access access = program.accesses[store.access];
      const int result = std::exchange(access.operand, program.accesses[load.access].operand), input = access.operand;
      const auto extent = [&](int slot) { return std::pair(work.slots[slot].bytes, work.slots[slot].origin_bytes); };
      const Users &before = users[input], &after = users[result];
      // Another reader might be on another branch, which this one would then wait for.
      const bool is_dead = before.readers.size() == 1 && !before.writers.empty() && before.writers.back() < number;
      const bool is_new = after.writers.front() == number && (after.readers.empty() || after.readers.front() > number);
      if (is_dead && is_new && access == program.accesses[load.access] && extent(input) == extent(result))
        return std::pair(result, input);
    }
  }
  return std::nullopt;
}

}  // namespace

void skip_conversions(Work& work) {
  std::map<int, Users> users = users_of_slots(work);
  for (int number = 0; number < std::ssize(work.tasks); ++number) {
    const std::optional<Conversion> ends = as_conversion(work.tasks[number], work);
    if (!ends) continue;
    Users &wide = users[ends->wide.operand], &narrow = users[ends->narrow.operand];
    // The tasks on the far side of the wide end, which must be all that use it but this one.
    const std::vector<int> far = ends->narrows ? wide.writers : wide.readers;
    // Fusion takes care of a single program.
    if (far.size() == 1 && work.tasks[far[0]].programs.size() == 1 && ends->narrows) continue;
    const auto can_cast = [&](int other) {
      return (other < number) == ends->narrows && !work.tasks[other].call &&
             std::ranges::none_of(work.tasks[other].programs, kernels::has_scatter);
    };
    const bool is_free = ends->narrows ? work.slots[ends->narrow.operand].is_temporary() && narrow.writers.size() == 1
                                       : narrow.writers.empty() || narrow.writers.back() < number;
    if (!is_free || wide.readers.size() + wide.writers.size() != far.size() + 1 || !std::ranges::all_of(far, can_cast))
      continue;
    const Task skipped = std::exchange(work.tasks[number], {});
    for (const int other : far) {
      Task& task = work.tasks[other];
      for (Program& program : task.programs) program = on_narrow_end(program, *ends);
      task.ops.insert(ends->narrows ? task.ops.end() : task.ops.begin(), skipped.ops.back());
    }
    // The far tasks take this one's place at the narrow end.
    std::vector<int>& moved = ends->narrows ? narrow.writers : narrow.readers;
    std::erase(moved, number);
    std::vector<int> merged;
    std::ranges::set_union(moved, far, std::back_inserter(merged));
    moved = std::move(merged);
    wide = {};
  }
  std::erase_if(work.tasks, std::mem_fn(&Task::is_empty));
}

void overwrite_dead_inputs(Work& work) {
  std::map<int, Users> users = users_of_slots(work);
  std::vector<int> homes(work.slots.size());
  std::ranges::iota(homes, 0);
  for (int number = 0; number < std::ssize(work.tasks); ++number) {
    if (work.tasks[number].programs.size() != 1) continue;
    if (const auto slots = find_overwrite(work, number, users)) homes[slots->first] = homes[slots->second];
  }
  const auto move_home = [&](int& slot) { slot = slot == View::kAbsent ? slot : homes[slot]; };
  for (Task& task : work.tasks) {
    for (Program& program : task.programs) {
      for (Access& access : program.accesses) move_home(access.operand);
      program = without_dead_code(program);
    }
    if (std::optional<Call>& call = task.call) {
      for (std::vector<View>* views : {&call->inputs, &call->outputs}) {
        for (View& view : *views) move_home(view.slot);
      }
    }
  }
}

}  // namespace weft::compiler
