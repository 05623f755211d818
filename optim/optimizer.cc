#include "weft/optim/optimizer.h"

#include <algorithm>
#include <cmath>

#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/op.h"

namespace weft::optim {
namespace {

bool share_elements(const Tensor& a, const Tensor& b) {
  return a.impl().storage == b.impl().storage && overlap(a.layout(), b.layout());
}

template <class Allocate>
const Tensor& ready(Tensor& state, DType dtype, Device device, const Allocate& allocate) {
  if (!state.defined()) {
    const Unrecorded at_once;  // The first step then records the same as the others.
    state = allocate();
    kernels::fill(state, 0);
  }
  if (state.dtype() != dtype || state.device() != device) state = state.to(device, dtype);
  return state;
}

}  // namespace

const Tensor& Optimizer::Slot::state_like_parameter(size_t number) {
  const DType dtype = kernels::compute_type(parameter.dtype());
  return ready(state[number], dtype, parameter.device(), [&] { return allocate_like(parameter, dtype); });
}

const Tensor& Optimizer::Slot::counter(size_t number) {
  return ready(state[number], kInt64, parameter.device(),
               [&] { return allocate("step", {}, kInt64, parameter.device()); });
}

Optimizer::Optimizer(const char* name, List<Tensor> parameters, double lr) : name_(name) {
  set_lr(lr);
  if (parameters.empty()) fail(name, "got no parameters");
  for (const Tensor& parameter : parameters) {
    check_floating(name, parameter);
    check_writable(name, parameter);
    if (!parameter.is_leaf())
      fail(name, "parameter ", slots_.size(), " was computed from other tensors, and so would get no gradient");
    for (const Slot& earlier : slots_) {
      if (&earlier.parameter.impl() == &parameter.impl() || share_elements(earlier.parameter, parameter))
        fail(name, "parameter ", slots_.size(), " is listed twice, or shares elements with an earlier one");
    }
    slots_.push_back({parameter});
  }
}

void Optimizer::set_lr(double lr) {
  if (!(lr >= 0) || std::isinf(lr)) fail(name_, "the learning rate must be finite and not negative, but is ", lr);
  lr_ = lr;
}

void Optimizer::step() {
  std::vector<Slot*> waiting;
  for (Slot& slot : slots_) {
    const Tensor& grad = slot.parameter.impl().grad;
    if (!grad.defined()) continue;
    check_no_partial_overlap(name_, slot.parameter, grad);
    // All parameters are updated at once. A gradient seldom has a storage in common with anything.
    const auto is_written_meanwhile = [&](const Slot& other) {
      return &other != &slot && share_elements(other.parameter, grad);
    };
    if (grad.impl().storage.use_count() > 1 && std::ranges::any_of(slots_, is_written_meanwhile))
      fail(name_, "a gradient shares elements with another parameter; clone() it first");
    waiting.push_back(&slot);
  }
  for (auto first = waiting.begin(); first != waiting.end();) {
    const Device device = (*first)->parameter.device();
    const auto last = std::stable_partition(first, waiting.end(),
                                            [&](const Slot* slot) { return slot->parameter.device() == device; });
    update({first, last});
    first = last;
  }
}

void Optimizer::zero_grad() {
  for (const Slot& slot : slots_) slot.parameter.set_grad({});
}

}  // namespace weft::optim
