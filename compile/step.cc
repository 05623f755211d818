#include "weft/compile/step.h"

#include <bit>

#include "weft/kernels/formula.h"

namespace weft::compiler {

Step::Step(Task task, const Work& work) : task_(std::move(task)) {
  Effects effects = effects_of(task_, work);
  effects.reads.merge(effects.writes);
  effects.reads.erase(kFaultSlot);
  slots_.assign(effects.reads.begin(), effects.reads.end());
  if (const std::optional<Call>& call = task_.call) {
    for (size_t i = 0; i < call->scalar_count; ++i) scalars_.push_back(call->first_scalar + i);
    executable_ = call->primitive->prepare(signature_of(*call, work));
    return;
  }
  std::set<size_t> scalars;
  for (const kernels::Program& program : task_.programs) {
    for (const kernels::Node& node : program.nodes) {
      if (node.op == kernels::Op::kScalar) scalars.insert(node.value.to<size_t>());
    }
  }
  scalars_.assign(scalars.begin(), scalars.end());
  executable_ =
      kernels::prepare_programs(task_.programs, {.device = work.device, .settings = work.settings, .is_planned = true});
}

void Step::launch(const Bindings& bindings, Stream stream) const {
  Launch launch{bindings.addresses, bindings.scalars,
                executable_->workspace_bytes() > 0 ? bindings.arena + workspace_offset : nullptr, stream,
                bindings.counters + counters_offset};
  std::vector<void*> operands;
  if (const std::optional<Call>& call = task_.call) {
    for (const std::vector<View>* views : {&call->inputs, &call->outputs}) {
      for (const auto& [slot, dtype, layout] : *views) {
        operands.push_back(slot == View::kAbsent
                               ? nullptr
                               : static_cast<std::byte*>(bindings.addresses[slot]) + layout.offset * itemsize(dtype));
      }
    }
    launch.data = operands;
    launch.scalars = bindings.scalars.subspan(call->first_scalar, call->scalar_count);
  }
  executable_->launch(launch);
}

void Step::append_arguments(const Bindings& bindings, Key& words) const {
  words.push_back(reinterpret_cast<intptr_t>(bindings.arena));
  for (const int slot : slots_) words.push_back(reinterpret_cast<intptr_t>(bindings.addresses[slot]));
  for (const size_t number : scalars_) {
    const Scalar& scalar = bindings.scalars[number];
    const auto parts = std::bit_cast<std::array<int64_t, 2>>(scalar.to<std::complex<double>>());
    words.insert(words.end(), {parts[0], is_inexact(scalar.dtype()) ? parts[1] : scalar.to<int64_t>()});
  }
}

}  // namespace weft::compiler
