#include "weft/autograd/tape.h"

#include <atomic>

#include "weft/autograd/views.h"
#include "weft/core/tensor_factory.h"

namespace weft::autograd {
namespace {

constinit std::atomic<uint64_t> next_sequence = 1;

std::vector<GradientEdge> edges_of(List<TensorRef> inputs) {
  std::vector<GradientEdge> edges;
  edges.reserve(inputs.size());
  for (const Tensor& input : inputs) edges.push_back(input.defined() ? edge_of(input) : GradientEdge());
  return edges;
}

Node::Output describe(const Tensor& output) { return {output.sizes(), output.dtype(), output.device()}; }

}  // namespace

Node::Node(const char* name, List<TensorRef> outputs, List<TensorRef> inputs)
    : name_(name),
      inputs_(edges_of(inputs)),
      // Leaves come last, so a backward pass that throws has changed no gradient.
      sequence_(inputs.empty() ? 0 : next_sequence++),
      first_output_(describe(outputs[0])) {
  for (const Tensor& output : outputs.subspan(1)) more_outputs_.push_back(describe(output));
}

Node*& running_node() {
  static thread_local constinit Node* node = nullptr;
  return node;
}

Saved::Saved(const Tensor& input, bool wanted) {
  if (!wanted || !input.defined()) return;
  tensor_ = alias(input);
  tensor_.impl().edge = edge_of(input);
  version_ = input.impl().storage->version();
}

Saved Saved::output(const Tensor& result, int number) {
  Saved saved(result);
  saved.output_ = number;
  return saved;
}

Tensor Saved::operator*() const {
  if (!tensor_.defined()) return {};
  if (tensor_.impl().storage->version() != version_) {
    fail("backward", "a tensor of shape ", tensor_.sizes(), " that ", running_node()->name(),
         " saved for its gradient was later written in place");
  }
  if (output_ < 0 || !is_grad_enabled()) return tensor_;
  Tensor result = alias(tensor_);
  result.impl().edge = {running_node()->shared_from_this(), output_};
  return result;
}

const GradientEdge& edge_of(const Tensor& tensor) {
  TensorImpl& impl = tensor.impl();
  if (impl.base.defined() && !impl.untracked_view && impl.base_rewrites != impl.base.impl().rewrites)
    rederive_view(tensor);
  return impl.edge;
}

bool tracks(List<TensorRef> inputs) {
  for (const Tensor& input : inputs) {
    if (input.defined() && edge_of(input)) return is_grad_enabled();
  }
  return false;
}

void throw_released(const char* op) {
  fail("backward", "an earlier backward pass freed what ", op, " saved; give that one {.retain_graph = true}");
}

void attach(const std::shared_ptr<Node>& node, List<TensorRef> outputs) {
  for (size_t number = 0; number < outputs.size(); ++number) {
    TensorImpl& output = outputs[number].get().impl();
    if (is_inexact(output.dtype)) output.edge = {node, static_cast<int>(number)};
  }
}

}  // namespace weft::autograd
