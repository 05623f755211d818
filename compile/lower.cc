// The passes that make new tasks.

#include <algorithm>
#include <numeric>
#include <utility>

#include "weft/compile/passes.h"
#include "weft/kernels/formula.h"

namespace weft::compiler {
namespace {

using kernels::Program;

Program on_slots(Program program, const Call& call, const Work& work) {
  for (kernels::Access& access : program.accesses) {
    if (access.operand == kernels::Access::kNoOperand) continue;
    const auto position = static_cast<size_t>(access.operand);
    const View& view =
        position < call.inputs.size() ? call.inputs[position] : call.outputs[position - call.inputs.size()];
    access.operand = view.slot;
    access.offset += view.layout.offset;
    access.alignment = work.slots[view.slot].alignment;
  }
  for (kernels::Node& node : program.nodes) {
    if (node.op == kernels::Op::kScalar) node.value = node.value.to<size_t>() + call.first_scalar;
  }
  // Dimensions of size 1 would only keep programs from lining up.
  for (int dim = program.sizes.size() - 1; dim >= 0; --dim) {
    if (program.sizes[dim] != 1) continue;
    program.sizes.erase(dim);
    program.reduced = (program.reduced & all_dims(dim)) | (program.reduced >> (dim + 1) << dim);
    for (kernels::Access& access : program.accesses) access.strides.erase(dim);
  }
  return program;
}

Task task_for(const Call& call, const Work& work) {
  Task task{.ops = {call.primitive->name()}};
  const auto* source = dynamic_cast<const kernels::ProgramPrimitive*>(call.primitive);
  if (source == nullptr) {
    task.call = call;
    return task;
  }
  for (const Program& program : source->programs(signature_of(call, work))) {
    if (does_work(program)) task.programs.push_back(on_slots(program, call, work));
  }
  return task;
}

// Finds calls whose results are those of an earlier call: the same primitive on unchanged inputs.
class Repeats {
 public:
  explicit Repeats(const Script& script)
      : slots_(script.slots), total_writes_(slots_.size()), writes_(slots_.size()), replacements_(slots_.size()) {
    std::ranges::iota(replacements_, 0);
    for (const Call& call : script.calls) count_writes(call, total_writes_);
  }

  void redirect(Call& call) const {
    for (View& input : call.inputs) input.slot = input.defined() ? replacements_[input.slot] : input.slot;
  }

  // If so, later calls will read the earlier results.
  bool is_repeat(const Call& call, const Task& task) {
    const Key key = key_of(call);
    count_writes(call, writes_);
    const auto is_final = [&](const View& out) {
      return !out.defined() || (total_writes_[out.slot] == 1 && !slots_[out.slot].preexists);
    };
    if (reads_scalars(task) || !std::ranges::all_of(call.outputs, is_final)) return false;
    const auto [earlier, is_new] = earlier_.try_emplace(key, call.outputs);
    const auto is_temporary = [&](const View& out) { return !out.defined() || slots_[out.slot].is_temporary(); };
    if (is_new || !std::ranges::all_of(call.outputs, is_temporary)) return false;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].defined()) replacements_[call.outputs[i].slot] = earlier->second[i].slot;
    }
    return true;
  }

 private:
  static void count_writes(const Call& call, std::vector<int>& counts) {
    for (const View& output : call.outputs) {
      if (output.defined()) ++counts[output.slot];
    }
  }

  // A plan serves all values of its scalars, so it cannot know that two are equal.
  static bool reads_scalars(const Task& task) {
    const auto has_scalar = [](const Program& program) {
      return std::ranges::contains(program.nodes, kernels::Op::kScalar, &kernels::Node::op);
    };
    return task.call ? task.call->scalar_count > 0 : std::ranges::any_of(task.programs, has_scalar);
  }

  Key key_of(const Call& call) const {
    Key key = call.attributes;
    key.insert(key.end(), {reinterpret_cast<intptr_t>(call.primitive), std::ssize(call.inputs)});
    for (const std::vector<View>* views : {&call.inputs, &call.outputs}) {
      for (const auto& [slot, dtype, layout] : *views) {
        const bool is_read = views == &call.inputs && slot != View::kAbsent;
        key.insert(key.end(), {is_read ? slot : std::min(slot, 0), is_read ? writes_[slot] : 0,
                               static_cast<int64_t>(dtype), layout.offset, layout.sizes.size()});
        for (const Shape* part : {&layout.sizes, &layout.strides}) key.append_range(*part);
        // Only a result that fills its storage can stand in for another.
        if (!is_read && slot != View::kAbsent && slots_[slot].is_temporary() &&
            slots_[slot].bytes != layout.sizes.product() * itemsize(dtype))
          key.push_back(slot);
      }
    }
    return key;
  }

  const std::vector<Slot>& slots_;
  std::vector<int> total_writes_, writes_, replacements_;
  std::map<Key, std::vector<View>> earlier_;
};

constexpr kernels::Formula kStage("stage", [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  b.store(0, b.load(0));
});

// All ones is NaN in every floating type.
constexpr kernels::Formula kPoison("poison", [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  b.store(0, 255);
});

}  // namespace

Work lower(const Script& script) {
  Work work{script.device, script.settings, script.slots};
  Repeats repeats(script);
  for (Call call : script.calls) {
    repeats.redirect(call);
    Task task = task_for(call, work);
    if (!repeats.is_repeat(call, task) && !task.is_empty()) work.tasks.push_back(std::move(task));
  }
  return work;
}

void stage_operands(Work& work, const std::set<int>& moving) {
  // A copy serves later calls too, until its source is written.
  std::vector<std::pair<View, int>> copies;
  for (Task& task : std::exchange(work.tasks, {})) {
    const Effects effects = effects_of(task, work);
    std::vector<Task> afterwards;
    const auto stage = [&](View& view, bool is_output) {
      if (!moving.contains(view.slot) || !view.layout.is_dense() ||
          (effects.reads.contains(view.slot) && effects.writes.contains(view.slot)))
        return;
      const View whole{view.slot, view.dtype, {{view.layout.sizes.product()}, {1}, view.layout.offset}};
      const auto known = std::ranges::find_if(copies, [&](const auto& copy) {
        return copy.first.slot == view.slot && same_elements(copy.first.layout, whole.layout);
      });
      const bool is_new = is_output || known == copies.end();
      const View copy{is_new ? work.add_temporary(whole.layout.sizes[0] * itemsize(view.dtype)) : known->second,
                      view.dtype,
                      {whole.layout.sizes, {1}}};
      if (is_output) afterwards.push_back(task_for({&kStage, {copy}, {whole}}, work));
      if (is_new && !is_output) {
        work.tasks.push_back(task_for({&kStage, {whole}, {copy}}, work));
        copies.emplace_back(whole, copy.slot);
      }
      view.slot = copy.slot;
      view.layout.offset = 0;
    };
    if (task.call) {
      Call& call = *task.call;
      for (View& input : call.inputs) stage(input, false);
      for (View& output : call.outputs) stage(output, true);
    }
    std::erase_if(copies, [&](const auto& copy) { return effects.writes.contains(copy.first.slot); });
    work.tasks.push_back(std::move(task));
    std::ranges::move(afterwards, std::back_inserter(work.tasks));
  }
}

void poison_temporaries(Work& work) {
  std::set<int> done = {kFaultSlot};
  for (Task& task : std::exchange(work.tasks, {})) {
    for (const int number : effects_of(task, work).writes) {
      if (!done.insert(number).second || !work.slots[number].is_temporary()) continue;
      const Slot& slot = work.slots[number];
      work.tasks.push_back(task_for({&kPoison, {}, {{number, kUInt8, {{slot.bytes}, {1}, -slot.origin_bytes}}}}, work));
    }
    work.tasks.push_back(std::move(task));
  }
}

}  // namespace weft::compiler
