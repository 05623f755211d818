#include "weft/autograd/tape.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <unordered_set>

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

// Whether any leaf behind the outputs is among `leaves`, or else whether any is not.
bool reaches(List<Tensor> outputs, List<Tensor> leaves, bool among) {
  std::unordered_set<const Node*> seen = {nullptr};
  std::vector<const Node*> waiting;
  for (const Tensor& output : outputs) waiting.push_back(edge_of(output).node().get());
  while (!waiting.empty()) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (!seen.insert(node).second) continue;
    const auto is_this = [&](const Tensor& leaf) { return edge_of(leaf).node().get() == node; };
    if (node->inputs().empty() && std::ranges::any_of(leaves, is_this) == among) return true;
    for (const GradientEdge& edge : node->inputs()) waiting.push_back(edge.node().get());
  }
  return false;
}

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

std::vector<std::shared_ptr<Evictable>>*& evictable_list() {
  static thread_local constinit std::vector<std::shared_ptr<Evictable>>* list = nullptr;
  return list;
}

Saved::Saved(const Tensor& input, bool wanted) {
  if (!wanted || !input.defined()) return;
  tensor_ = alias(input);
  tensor_.impl().edge = edge_of(input);
  version_ = input.impl().storage->version();
  if (evictable_list() == nullptr) return;
  evictable_ = evictable_list()->emplace_back(std::make_shared<Evictable>(alias(input), version_));
  tensor_.impl().storage = nullptr;
}

Saved Saved::output(const Tensor& result, int number) {
  Saved saved(result);
  saved.output_ = number;
  return saved;
}

Tensor Saved::operator*() const {
  if (!tensor_.defined()) return {};
  if (evictable_ != nullptr && !evictable_->values.defined()) evictable_->recompute();
  const Tensor& values = evictable_ != nullptr ? evictable_->values : tensor_;
  if (values.impl().storage->version() != (evictable_ != nullptr ? evictable_->version : version_)) {
    fail("backward", "a tensor of shape ", tensor_.sizes(), " that ", running_node()->name(),
         " saved for its gradient was later written in place");
  }
  const bool needs_own_node = output_ >= 0 && is_grad_enabled();
  if (!needs_own_node && evictable_ == nullptr) return tensor_;
  Tensor result = alias(values);
  result.impl().edge = needs_own_node ? GradientEdge(running_node()->shared_from_this(), output_) : tensor_.impl().edge;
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

bool reaches_other_leaves(List<Tensor> outputs, List<Tensor> leaves) { return reaches(outputs, leaves, false); }

bool reaches_any(List<Tensor> outputs, List<Tensor> leaves) { return reaches(outputs, leaves, true); }

uint64_t total_version(List<Tensor> tensors) {
  uint64_t total = 0;
  for (const Tensor& tensor : tensors) total += tensor.defined() ? tensor.impl().storage->version() : 0;
  return total;
}

const char* lasting_name(std::string_view name) {
  static auto& names = *new std::set<std::string>;
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return names.emplace(name).first->c_str();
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
