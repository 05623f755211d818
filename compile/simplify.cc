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
