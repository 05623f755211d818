#include "weft/optim/optimizer.h"

#include <algorithm>
#include <cmath>

#include "weft/autograd/modes.h"
#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/op.h"
#include "weft/optim/overlap.h"

namespace weft::optim {
namespace {

template <class Allocate>
const Tensor& ready(Tensor& state, DType dtype, Device device, int64_t initial, const Allocate& allocate) {
  if (!state.defined()) {
    const Unrecorded at_once;  // The first step then records the same as the others.
    const Tensor fresh = allocate();
    kernels::fill(fresh, initial);
    state = fresh;
  }
  if (state.dtype() != dtype || state.device() != device) state = state.to(device, dtype);
  return state;
}

}  // namespace

void check_lr(const char* op, double lr) {
  if (!(lr >= 0) || std::isinf(lr)) fail(op, "the learning rate must be finite and not negative, but is ", lr);
}

const Tensor& Optimizer::Slot::buffer(size_t number, bool is_used) {
  static const Tensor none;
  if (!is_used) return none;
  const DType dtype = kernels::compute_type(parameter.dtype());
  return ready(buffers[number], dtype, parameter.device(), 0, [&] { return allocate_like(parameter, dtype); });
}

const Tensor& Optimizer::Slot::counter(int64_t initial) {
  return ready(steps, kInt64, parameter.device(), initial,
               [&] { return allocate("step", {}, kInt64, parameter.device()); });
}

void Optimizer::add_parameters(List<List<Tensor>> groups) {
  std::vector<TensorRef> all;
  for (const Slot& slot : slots_) all.emplace_back(slot.parameter);
  for (const List<Tensor>& group : groups) {
    for (const Tensor& parameter : group) {
      check_floating(name_, parameter);
      check_writable(name_, parameter);
      if (!parameter.is_leaf())
        fail(name_, "parameter ", all.size(), " was computed from other tensors, and so would get no gradient");
      all.emplace_back(parameter);
    }
  }
  if (all.empty()) fail(name_, "got no parameters");
  for_each_overlap(all, [&](size_t earlier, size_t later) {
    fail(name_, "parameter ", later, " is listed twice, or shares elements with parameter ", earlier);
  });
  for (const List<Tensor>& group : groups) {
    for (const Tensor& parameter : group) slots_.push_back({parameter});
    group_ends_.push_back(slots_.size());
  }
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> all;
  for (const Slot& slot : slots_) all.push_back(slot.parameter);
  return all;
}

size_t Optimizer::existing(size_t group) const {
  if (group >= group_count()) fail(name_, "has no group ", group, ": the last is ", group_count() - 1);
  return group;
}

void Optimizer::set_lr(double lr, std::optional<size_t> group) {
  check_lr(name_, lr);
  if (group) return store_lr(lr, existing(*group));
  for (size_t each = 0; each < group_count(); ++each) store_lr(lr, each);
}

Tensor Optimizer::evaluate(const Closure& closure) const {
  if (!closure) fail(name_, "the closure is empty");
  const GradMode with_gradients(true);
  Tensor loss = closure();
  if (!loss.defined() || loss.numel() != 1) fail(name_, "the closure must return the loss, a tensor of one element");
  return loss;
}

Tensor Optimizer::step(const Closure& closure) {
  Tensor loss = evaluate(closure);
  step();
  return loss;
}

void Optimizer::step_unless(const Tensor& skip) {
  check_defined(name_, skip);
  if (skip.dtype() != kBool || skip.dim() != 0)
    fail(name_, "the condition must be a 0-d bool, but is ", skip.dtype(), " of shape ", skip.sizes());
  for (const Slot& slot : slots_) {
    if (slot.parameter.impl().grad.defined()) check_same_device(name_, slot.parameter, skip);
  }
  update_all(skip);
}

// Many parameters are updated at once, so none may be written while it is read as another's gradient.
void Optimizer::check_gradients() const {
  const auto may_be_shared = [](const Tensor& grad) {
    return grad.defined() && (grad.impl().storage.use_count() > 1 || grad.impl().storage->is_shared() ||
                              grad.shared_impl().use_count() > 1);
  };
  if (std::ranges::none_of(slots_, [&](const Slot& slot) { return may_be_shared(slot.parameter.impl().grad); })) return;
  std::vector<TensorRef> tensors;
  tensors.reserve(2 * slots_.size());
  for (const Slot& slot : slots_) tensors.emplace_back(slot.parameter);
  for (const Slot& slot : slots_) {
    if (const Tensor& grad = slot.parameter.impl().grad; may_be_shared(grad)) tensors.emplace_back(grad);
  }
  for_each_overlap(tensors, [&](size_t earlier, size_t later) {
    if (earlier >= slots_.size()) return;
    const Tensor &parameter = tensors[earlier], &grad = tensors[later];
    if (&parameter.impl().grad != &grad)
      fail(name_, "a gradient shares elements with another parameter; clone() it first");
    check_no_partial_overlap(name_, parameter, grad);
  });
}

void Optimizer::update_all(const Tensor& skip) {
  if (needs_closure()) fail(name_, "evaluates the loss itself, so it needs step(closure)");
  check_gradients();
  std::vector<Slot*> waiting;
  waiting.reserve(slots_.size());
  for (size_t group = 0; group < group_count(); ++group) {
    waiting.clear();
    for (size_t number = group_start(group); number < group_ends_[group]; ++number) {
      if (slots_[number].parameter.impl().grad.defined()) waiting.push_back(&slots_[number]);
    }
    for (auto first = waiting.begin(); first != waiting.end();) {
      const Device device = (*first)->parameter.device();
      const auto last = std::stable_partition(first, waiting.end(),
                                              [&](const Slot* slot) { return slot->parameter.device() == device; });
      update(group, {first, last}, skip);
      first = last;
    }
  }
}

void Optimizer::zero_grad() {
  for (const Slot& slot : slots_) slot.parameter.set_grad({});
}

}  // namespace weft::optim
