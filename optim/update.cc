#include "weft/optim/update.h"

namespace weft::optim {
namespace {

using kernels::Builder;
using kernels::Expr;

// Stores `after`, unless input 0 says to skip, or the device has met a bad index and the gradients cannot be trusted.
void store_unless_skipped(Builder& b, int output, const Expr& before, const Expr& after) {
  b.store(output, where(b.input(0).defined ? b.faulted() | b.load(0) : b.faulted(), before, after));
}

// A launch of its own, because every block of the update reads the count.
void count_step(Builder& b) {
  b.iterate({});
  store_unless_skipped(b, 0, b.load(1), b.load(1) + 1);
}

constexpr kernels::Formula kCount("count_step", count_step, {.inputs = 2, .outputs = 1});

}  // namespace

Element::Element(Builder& b) : b_(b) {
  b.iterate(b.input(kParameter).sizes());
  parameter_ = b.load(kParameter);
}

Expr Element::grad() const {
  const Expr grad = b_.attribute(kMaximizes) != 0 ? -b_.load(kGrad) : b_.load(kGrad);
  return b_.attribute(kDecays) != 0 ? grad + b_.scalar(kDecay, parameter_.dtype()) * parameter_ : grad;
}

void Element::set_parameter(const Expr& value) const { store_unless_skipped(b_, 0, parameter_, value); }

Expr Element::set_buffer(int number, const Expr& value) const {
  store_unless_skipped(b_, 1 + number, buffer(number), value);
  return value;
}

Update::Update(size_t parameter_count, const Tensor& skip) : skip_(skip) {
  constexpr auto kMost = Element::operands(std::tuple_size_v<decltype(Optimizer::Slot::buffers)>);
  inputs_.reserve(parameter_count * kMost.inputs);
  outputs_.reserve(parameter_count * kMost.outputs);
  count_inputs_.reserve(2 * parameter_count);
  counters_.reserve(parameter_count);
}

void Update::add(const Optimizer::Slot& slot, List<TensorRef> buffers, const Tensor& steps) {
  inputs_.insert(inputs_.end(), {skip_, steps, slot.parameter.impl().grad, slot.parameter});
  inputs_.append_range(buffers);
  outputs_.emplace_back(slot.parameter);
  outputs_.append_range(buffers);
  if (!steps.defined()) return;
  count_inputs_.insert(count_inputs_.end(), {skip_, steps});
  counters_.emplace_back(steps);
}

void Update::submit(const kernels::Formula& rule, Common common, List<Scalar> scalars, bool flag) const {
  std::vector<Scalar> all_scalars = {common.lr, common.weight_decay};
  all_scalars.append_range(scalars);
  if (!counters_.empty()) weft::submit({kCount, count_inputs_, counters_});
  weft::submit({rule, inputs_, outputs_, {common.maximize, common.weight_decay != 0, flag}, all_scalars});
}

}  // namespace weft::optim
