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

// Whether computing the one stored value again costs no more than reading it.
bool is_cheap(const Task& task) {
  constexpr size_t kMostNodes = 24;
  if (task.programs.size() != 1) return false;
  const std::vector<Node>& nodes = task.programs[0].nodes;
  const auto count = [&](Op op) { return std::ranges::count(nodes, op, &Node::op); };
  const auto is_costly = [](Op op) {
    return is_library_op(op) || is_reduction(op) || is_scatter(op) || op == Op::kGather || op == Op::kRequire ||
           op == Op::kFaulted || op == Op::kPolygamma;
  };
  if (count(Op::kStore) != 1 || nodes.size() > kMostNodes || std::ranges::any_of(nodes, is_costly, &Node::op))
    return false;
  // Arithmetic on a loaded value would keep that value alive, unless it is a single number.
  const auto is_single = [&](const Node& node) {
    return node.op != Op::kLoad ||
           std::ranges::count(task.programs[0].accesses[node.access].strides, 0) == task.programs[0].sizes.size();
  };
  if (std::ranges::all_of(nodes, is_single)) return true;
  const bool only_converts = count(Op::kLoad) == 1 && count(Op::kCast) + 2 == std::ssize(nodes);
  return only_converts && itemsize(nodes.front().dtype) <= itemsize(nodes.back().dtype);
}

class Recomputer {
 public:
  explicit Recomputer(Work& work) : work_(work), last_writers_(work.slots.size(), -1) {}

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
  bool replace(Task& task, Program& program, int node) {
    if (program.nodes[node].op != Op::kLoad) return false;
    const int slot = program.accesses[program.nodes[node].access].operand, writer = last_writers_[slot];
    if (writer < 0 || work_.slots[slot].preexists || !is_cheap(work_.tasks[writer])) return false;
    const Task& producer = work_.tasks[writer];
    // Within a batch, it would give one tensor a launch of its own, and fusion does that better.
    const bool is_copy =
        std::ranges::count(producer.programs[0].nodes, Op::kLoad, &Node::op) > 0 && !producer.programs[0].sizes.empty();
    if (is_copy && task.programs.size() > 1) return false;
    const auto has_changed = [&](int source) {
      return last_writers_[source] >= writer || written_now_.contains(source);
    };
    if (std::ranges::any_of(effects_of(producer, work_).reads, has_changed)) return false;
    std::optional<Program> combined = substitute(producer.programs[0], program, node);
    if (!combined) return false;
    program = *std::move(combined);
    // Each name once, or a recurrence would double the list at every step.
    for (const std::string& op : std::views::reverse(producer.ops)) {
      if (task.programs.size() == 1 && std::ranges::count(task.ops, op) == 0) task.ops.insert(task.ops.begin(), op);
    }
    return true;
  }

  Work& work_;
  std::vector<int> last_writers_;
  std::set<int> written_now_;
};

void remove_dead_writes(Program& program, const std::vector<bool>& is_live) {
  const int64_t checks = count_checks(program);
  for (size_t i = program.nodes.size(); i-- > 0;) {
    const Node& node = program.nodes[i];
    if (!is_write(node.op) || is_live[program.accesses[node.access].operand]) continue;
    Program fewer = program;
    fewer.nodes[i] = {Op::kLiteral, node.dtype};
    const Program rest = without_dead_code(fewer);
    if (count_checks(rest) == checks && !repeats_a_store(rest)) program = std::move(fewer);
  }
  program = without_dead_code(program);
}

}  // namespace

void mark_results_before_checks(Work& work) {
  bool check_follows = false;
  for (const Task& task : std::views::reverse(work.tasks)) {
    const std::set<int> writes = effects_of(task, work).writes;
    for (const int slot : writes) {
      if (slot != kFaultSlot && check_follows) work.slots[slot].precedes_a_check = work.slots[slot].escapes;
    }
    check_follows |= writes.contains(kFaultSlot);
  }
}

void recompute_cheap_values(Work& work) { Recomputer(work).run(); }

void remove_dead_work(Work& work) {
  std::vector<bool> is_live;
  for (const Slot& slot : work.slots) is_live.push_back(slot.escapes);
  for (auto task = work.tasks.rbegin(); task != work.tasks.rend(); ++task) {
    for (Program& program : task->programs) remove_dead_writes(program, is_live);
    std::erase_if(task->programs, [](const Program& program) { return program.nodes.empty(); });
    const auto is_wanted = [&](const View& output) { return output.defined() && is_live[output.slot]; };
    if (task->call && std::ranges::none_of(task->call->outputs, is_wanted)) task->call.reset();
    for (const int slot : effects_of(*task, work).reads) {
      if (slot != kFaultSlot) is_live[slot] = true;
    }
  }
  std::erase_if(work.tasks, std::mem_fn(&Task::is_empty));
}

}  // namespace weft::compiler
