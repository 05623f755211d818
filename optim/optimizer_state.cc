// An optimizer's groups and per-parameter state, to and from a StateDict.

#include <algorithm>

#include "weft/core/tensor_factory.h"
#include "weft/kernels/op.h"
#include "weft/ops/creation.h"
#include "weft/optim/grouped.h"

namespace weft::optim {
namespace {

std::string slot_prefix(size_t number) { return concat("state.", number, '.'); }

std::string shape_key(size_t number) { return concat("params.", number, ".shape"); }

Tensor shape_of(const Tensor& parameter) {
  return from_span(std::vector<int64_t>(parameter.sizes().begin(), parameter.sizes().end()), {parameter.dim()});
}

}  // namespace

std::string group_prefix(size_t group) { return concat("param_groups.", group, '.'); }

StateDict Optimizer::state_dict() {
  StateDict state = new_state(name_);
  for (size_t group = 0; group < group_count(); ++group) {
    auto count = static_cast<int64_t>(group_ends_[group] - group_start(group));
    write_fields(state, group_prefix(group), {{"param_count", count}});
  }
  for (size_t number = 0; number < slots_.size(); ++number) {
    const auto& [parameter, buffers, steps] = slots_[number];
    state[shape_key(number)] = shape_of(parameter);
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i].defined()) state[slot_prefix(number) + keys_.buffers[i]] = buffers[i].detach();
    }
    if (steps.defined()) state[slot_prefix(number) + "step"] = steps.detach();
  }
  return state;
}

Optimizer::Slot Optimizer::read_slot(StateReader& reader, size_t number) const {
  const Tensor& parameter = slots_[number].parameter;
  const std::vector<int64_t> sizes = reader.list(shape_key(number), kInt64).to_vector<int64_t>();
  if (!std::ranges::equal(sizes, parameter.sizes())) {
    std::string theirs;
    for (const int64_t size : sizes) theirs += concat(theirs.empty() ? "" : ", ", size);
    reader.refuse("parameter ", number, " has shape ", parameter.sizes(), ", but the state is for (", theirs, ")");
  }
  const std::string prefix = slot_prefix(number);
  const auto has = [&](const char* key) { return key != nullptr && reader.has(prefix + key); };
  Slot slot{parameter};
  if (!has("step") && std::ranges::none_of(keys_.buffers, has)) return slot;
  for (size_t i = 0; i < slot.buffers.size(); ++i) {
    if (i >= keys_.required_buffers && !has(keys_.buffers[i])) continue;
    slot.buffers[i] =
        reader.copy_into(prefix + keys_.buffers[i], allocate_like(parameter, kernels::compute_type(parameter.dtype())));
  }
  if (keys_.requires_steps || has("step")) {
    int64_t steps = 0;
    reader.read_fields(prefix, {{"step", steps}});
    slot.counter(steps);
  }
  return slot;
}

std::function<void()> Optimizer::read_state(StateReader& reader) {
  size_t groups = 0;
  while (reader.has(group_prefix(groups) + "param_count")) ++groups;
  if (groups != group_count()) reader.refuse("it has ", groups, " parameter groups, not ", group_count());
  std::vector<Slot> slots;
  for (size_t group = 0; group < groups; ++group) {
    int64_t count = 0;
    reader.read_fields(group_prefix(group), {{"param_count", count}});
    if (const size_t ours = group_ends_[group] - group_start(group); static_cast<size_t>(count) != ours)
      reader.refuse("its group ", group, " has ", count, " parameters, not ", ours);
    while (slots.size() < group_ends_[group]) slots.push_back(read_slot(reader, slots.size()));
  }
  // The copies are made already, so taking them on cannot fail halfway.
  return [this, slots] { std::ranges::copy(slots, slots_.begin()); };
}

std::function<void()> Optimizer::prepare_load(const StateDict& state) {
  StateReader reader(state, name_);
  std::function<void()> load = read_state(reader);
  reader.finish();
  return load;
}

}  // namespace weft::optim
