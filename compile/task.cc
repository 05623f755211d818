#include "weft/compile/task.h"

#include <algorithm>
#include <bit>

namespace weft::compiler {

using kernels::Op;

int Work::add_temporary(int64_t bytes) {
  slots.push_back({.bytes = bytes});
  return static_cast<int>(slots.size()) - 1;
}

Effects effects_of(const Task& task, const Work& work) {
  Effects effects;
  if (task.call) {
    for (const View& input : task.call->inputs) effects.reads.insert(input.slot);
    for (const View& output : task.call->outputs) effects.writes.insert(output.slot);
  }
  for (const kernels::Program& program : task.programs) {
    for (const kernels::Node& node : program.nodes) {
      if (node.op == Op::kRequire) effects.writes.insert(kFaultSlot);
      if (node.op == Op::kFaulted) effects.reads.insert(kFaultSlot);
      if (node.access == kernels::Node::kNone) continue;
      const int slot = program.accesses[node.access].operand;
      if (is_write(node.op)) effects.writes.insert(slot);
      if (!is_write(node.op) || node.op == Op::kScatterAdd) effects.reads.insert(slot);
    }
  }
  static_assert(View::kAbsent == kernels::Access::kNoOperand);
  effects.reads.erase(View::kAbsent);
  effects.writes.erase(View::kAbsent);
  const auto is_guarded = [&](int slot) {
    return slot != kFaultSlot && (work.slots[slot].preexists || work.slots[slot].precedes_a_check);
  };
  if (work.device.is_cpu() && std::ranges::any_of(effects.writes, is_guarded)) effects.reads.insert(kFaultSlot);
  return effects;
}

std::set<int> Hazards::producers_for(const Effects& effects) const {
  std::set<int> tasks;
  for (const int slot : effects.reads) {
    if (const auto found = uses_.find(slot); found != uses_.end() && slot != kFaultSlot)
      tasks.insert(found->second.writer);
  }
  tasks.erase(-1);
  return tasks;
}

std::set<int> Hazards::predecessors_for(const Effects& effects) const {
  std::set<int> tasks;
  for (const std::set<int>* slots : {&effects.reads, &effects.writes}) {
    for (const int slot : *slots) {
      const auto found = uses_.find(slot);
      if (found == uses_.end()) continue;
      tasks.insert(found->second.writer);
      if (slots == &effects.writes) tasks.insert(found->second.readers.begin(), found->second.readers.end());
    }
  }
  tasks.erase(-1);
  return tasks;
}

void Hazards::add(int task, const Effects& effects) {
  for (const int slot : effects.reads) uses_[slot].readers.push_back(task);
  for (const int slot : effects.writes) uses_[slot] = {.writer = task};
}

Dependencies dependencies_of(const std::vector<Task>& tasks, const Work& work) {
  Hazards hazards;
  Dependencies dependencies;
  for (const Task& task : tasks) {
    const Effects effects = effects_of(task, work);
    dependencies.push_back(hazards.predecessors_for(effects));
    hazards.add(static_cast<int>(dependencies.size()) - 1, effects);
  }
  return dependencies;
}

Signature signature_of(const Call& call, const Work& work) {
  const auto specs_of = [&](const std::vector<View>& views) {
    std::vector<OperandSpec> specs;
    for (const auto& [slot, dtype, layout] : views) {
      specs.emplace_back();
      if (slot == View::kAbsent) continue;
      const int alignment =
          1 << std::countr_zero<uint64_t>(layout.offset * itemsize(dtype) | work.slots[slot].alignment);
      specs.back() = {true, dtype, {layout.sizes, layout.strides}, alignment};
    }
    return specs;
  };
  return {work.device, specs_of(call.inputs), specs_of(call.outputs), call.attributes, work.settings, true};
}

}  // namespace weft::compiler
