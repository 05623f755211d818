#include "weft/autograd/custom_op.h"

#include <algorithm>

#include "weft/autograd/primitives.h"
#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"

namespace weft {
namespace {

using autograd::Saved;
using autograd::total_version;

size_t checked(size_t number, size_t count) {
  if (number >= count)
    fail(autograd::running_node()->name(), "the backward function asks for tensor ", number, " of ", count);
  return number;
}

// A handle with no history, on memory that no input or other output has: a write through one would not be on the tape.
Tensor unshared(const char* op, const Tensor& output, const Tensors& others) {
  if (!output.defined()) fail(op, "the forward function returned an undefined tensor");
  const auto shares = [&](const Tensor& other) { return other.defined() && shares_storage(other, output); };
  if (std::ranges::none_of(others, shares)) return alias(output);
  return autograd::convert(op, output, output.dtype(), dense_strides_like(output.layout()), output.device());
}

void give_all(autograd::Backward& backward, Tensors grads, bool is_differentiated) {
  const autograd::Node& node = *autograd::running_node();
  if (grads.size() != node.inputs().size())
    fail(node.name(), "the backward function returned ", grads.size(), " gradients for ", node.inputs().size(),
         " inputs");
  for (size_t input = 0; input < grads.size(); ++input) {
    if (!backward.needs(input) || !grads[input].defined()) continue;
    const GradientEdge& edge = node.inputs()[input];
    const auto& [sizes, dtype, device] = edge.node()->output(edge.output());
    if (!broadcasts_to(sizes, grads[input].sizes()) || grads[input].device() != device) {
      fail(node.name(), "input ", input, " has shape ", sizes, " on ", device, ", but its gradient has ",
           grads[input].sizes(), " on ", grads[input].device());
    }
    if (is_differentiated && !grads[input].requires_grad())
      fail(node.name(),
           "its backward function is not in tensor ops on the tape, so it has no jvp or higher derivatives");
    backward.give(input, std::move(grads[input]));
  }
}

}  // namespace

Tensor BackwardCall::grad(size_t output) const {
  if (const Tensor& given = backward_.grad(checked(output, outputs_.size())); given.defined()) return given;
  const auto& [sizes, dtype, device] = autograd::running_node()->output(output);
  Tensor zeros = allocate("backward", sizes, dtype, device);
  kernels::fill(zeros, 0);
  return zeros;
}

Tensor BackwardCall::input(size_t number) const { return *inputs_[checked(number, inputs_.size())]; }

Tensor BackwardCall::output(size_t number) const { return *outputs_[checked(number, outputs_.size())]; }

bool BackwardCall::needs(size_t input) const { return backward_.needs(checked(input, inputs_.size())); }

CustomOp::CustomOp(std::string_view name, Functions functions)
    : name_(autograd::lasting_name(name)), functions_(std::make_shared<const Functions>(std::move(functions))) {}

Tensors CustomOp::operator()(const Tensors& inputs) const {
  Tensors outputs;
  {
    const NoGrad no_grad;
    Tensors taken;
    for (const Tensor& input : inputs) taken.push_back(input.defined() ? alias(input) : input);
    const uint64_t version = total_version(inputs);
    outputs = functions_->forward(taken);
    if (total_version(inputs) != version) fail(name_, "the forward function wrote to an input");
    if (outputs.empty()) fail(name_, "the forward function returned no tensor");
    for (Tensor& output : outputs) taken.push_back(output = unshared(name_, output, taken));
  }
  const std::vector<TensorRef> sources(inputs.begin(), inputs.end());
  if (!autograd::tracks(sources)) return outputs;

  std::vector<Saved> saved_outputs;
  for (const Tensor& output : outputs)
    saved_outputs.push_back(is_inexact(output.dtype()) ? Saved::output(output, static_cast<int>(saved_outputs.size()))
                                                       : Saved(output));
  autograd::record(
      name_, std::vector<TensorRef>(outputs.begin(), outputs.end()), sources,
      [functions = functions_, saved_inputs = std::vector<Saved>(inputs.begin(), inputs.end()),
       saved_outputs](autograd::Backward& backward) {
        Tensors given;
        while (given.size() < saved_outputs.size()) given.push_back(backward.grad(given.size()));
        const uint64_t version = total_version(given);
        Tensors grads = functions->backward(BackwardCall(backward, saved_inputs, saved_outputs));
        if (total_version(given) != version)
          fail(autograd::running_node()->name(), "the backward function wrote to grad(), which other ops may share");
        const auto is_tracked = [](const Tensor& grad) { return grad.defined() && autograd::tracks({grad}); };
        give_all(backward, std::move(grads), std::ranges::all_of(given, is_tracked));
      });
  return outputs;
}

Tensor CustomOp::only(const Tensors& outputs) const {
  if (outputs.size() != 1) fail(name_, "has ", outputs.size(), " outputs, so give it its inputs in braces");
  return outputs[0];
}

}  // namespace weft
