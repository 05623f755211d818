#include <algorithm>
#include <memory_resource>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "weft/autograd/anomaly.h"
#include "weft/autograd/grad.h"
#include "weft/autograd/gradient_sink.h"
#include "weft/autograd/primitives.h"
#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"

namespace weft {
namespace autograd {
namespace {

Tensor filled_like(const Tensor& model, int value) {
  Tensor tensor = allocate_like(model, model.dtype());
  kernels::fill(tensor, value);
  return tensor;
}

// One walk of the tape, in a loop and on the caller's thread. It keeps its state to itself, so threads may share
// parts of a tape.
class Engine {
 public:
  Engine(const char* op, List<Tensor> outputs, List<Tensor> cotangents, BackwardOptions options)
      : grad_mode_(options.create_graph), keeps_tape_(options.retain_graph || options.create_graph) {
    if (!cotangents.empty() && cotangents.size() != outputs.size()) {
      fail(op, "got ", cotangents.size(), " gradients for ", outputs.size(), " outputs");
    }
    for (const Tensor& output : outputs) {
      check_defined(op, output);
      if (!edge_of(output)) fail(op, "the output does not depend on any tensor that requires a gradient");
      roots_.push_back(edge_of(output));
    }
    collect();
    for (size_t i = 0; i < outputs.size(); ++i)
      send(roots_[i], seed(op, outputs[i], cotangents.empty() ? Tensor() : cotangents[i]));
  }

  ~Engine() { running_node() = outer_node_; }

  void run_to_leaves() {
    for (auto& [node, task] : tasks_) task.runs = true;
    if (GradientSink::is_any_open()) open_sinks();
    run();
  }

  std::vector<Tensor> run_to(List<Tensor> inputs) {
    for (const Tensor& input : inputs) {
      if (const auto found = tasks_.find(edge_of(input).node().get()); found != tasks_.end())
        found->second.is_target = true;
    }
    // A node runs only if a target lies beyond it.
    for (const auto& entry : std::views::reverse(order_))
      entry->second.runs = std::ranges::any_of(entry->first->inputs(), [&](const auto& edge) { return wants(edge); });
    run();
    std::vector<Tensor> grads;
    for (const Tensor& input : inputs) {
      const bool reached = tasks_.contains(edge_of(input).node().get()) && slot(edge_of(input)).defined();
      grads.push_back(reached ? slot(edge_of(input)) : filled_like(input, 0));
    }
    return grads;
  }

 private:
  struct Task {
    // The position in grads_ of the first output's gradient.
    size_t first_grad;
    bool runs = false, is_target = false;
  };
  using Tasks = std::pmr::unordered_map<Node*, Task>;

  // A leaf whose gradient goes to a sink.
  struct Diverted {
    const Tasks::value_type* leaf;
    GradientSink::Pass* pass;
    size_t position;
  };

  static Tensor seed(const char* op, const Tensor& output, const Tensor& cotangent) {
    if (!cotangent.defined()) {
      if (output.numel() == 1 && !is_complex(output.dtype())) return filled_like(output, 1);
      fail(op, "only a real scalar needs no gradient argument, but the output is ", output.dtype(), " of shape ",
           output.sizes());
    }
    check_same_device(op, output, cotangent);
    if (is_complex(cotangent.dtype()) && !is_complex(output.dtype()))
      fail(op, "a ", output.dtype(), " output cannot have a ", cotangent.dtype(), " gradient");
    if (cotangent.sizes() != output.sizes())
      fail(op, "the output has shape ", output.sizes(), ", but its gradient has ", cotangent.sizes());
    return cotangent;
  }

  void collect() {
    size_t grad_count = 0;
    const auto visit = [&](const GradientEdge& edge) {
      if (!edge) return;
      const auto [entry, is_new] = tasks_.try_emplace(edge.node().get(), grad_count);
      if (!is_new) return;
      grad_count += edge.node()->output_count();
      order_.push_back(&*entry);
    };
    std::ranges::for_each(roots_, visit);
    // NOLINTNEXTLINE(modernize-loop-convert): visiting appends
    for (size_t next = 0; next < order_.size(); ++next) std::ranges::for_each(order_[next]->first->inputs(), visit);
    std::ranges::stable_sort(order_, std::greater(), [](const auto* entry) { return entry->first->sequence(); });
    grads_.resize(grad_count);
  }

  bool wants(const GradientEdge& edge) const {
    if (!edge) return false;
    const Task& task = tasks_.at(edge.node().get());
    return task.runs || task.is_target;
  }

  Tensor& slot(const GradientEdge& edge) { return grads_[tasks_.at(edge.node().get()).first_grad + edge.output()]; }

  void send(const GradientEdge& edge, Tensor grad) {
    const Node::Output& wanted = edge.node()->output(edge.output());
    if (grad.sizes() != wanted.sizes) {
      if (!broadcasts_to(wanted.sizes, grad.sizes())) {
        fail("backward", running_node()->name(), " gave a gradient of shape ", grad.sizes(), " for an input of shape ",
             wanted.sizes);
      }
      grad = sum_to(grad, wanted.sizes);
    }
    if (grad.dtype() != wanted.dtype || grad.device() != wanted.device) {
      grad = convert("backward", grad, wanted.dtype, dense_strides_like(grad.layout()), wanted.device);
    }
    Tensor& total = slot(edge);
    if (!total.defined()) {
      total = std::move(grad);
    } else if (anomaly_pause_.is_active()) {
      const Tensor earlier = std::exchange(total, add(total, grad));
      check_gradients_for_nan("sum of gradients", {earlier, grad}, {total});
    } else if (!is_grad_enabled() && is_sole_owner(total) && total.impl().storage->pending() == nullptr) {
      // Not while recording, where a new tensor costs nothing and leaves more freedom to fuse.
      kernels::add(total, total, grad);
    } else {
      total = add(total, grad);
    }
  }

  std::span<Tensor> grads_of(const Tasks::value_type& entry) {
    return std::span(grads_).subspan(entry.second.first_grad, entry.first->output_count());
  }

  void call_hooks(const Tasks::value_type& entry) {
    const auto& [node, task] = entry;
    for (size_t output = 0; output < node->hooks.size() && (task.runs || task.is_target); ++output) {
      Tensor& grad = grads_of(entry)[output];
      if (node->hooks[output] == nullptr || !grad.defined()) continue;
      // Other nodes may have been sent the same tensor, and a hook may write to what it gets.
      if (!is_sole_owner(grad))
        grad = convert("hook", grad, grad.dtype(), dense_strides_like(grad.layout()), grad.device());
      node->hooks[output]->for_each([&](const auto& hook) {
        const Tensor changed = hook(grad);
        if (!changed.defined()) return;
        check_same_kind("register_hook", grad, changed);
        if (changed.sizes() != grad.sizes())
          fail("register_hook", "a hook turned a gradient of shape ", grad.sizes(), " into one of shape ",
               changed.sizes());
        if (anomaly_pause_.is_active()) check_gradients_for_nan("hook", {grad}, {changed});
        grad = changed;
      });
    }
  }

  void apply(const Tasks::value_type& entry) {
    const auto& [node, task] = entry;
    const std::span<Tensor> grads = grads_of(entry);
    if (!task.runs || std::ranges::none_of(grads, &Tensor::defined)) return;
    needed_.clear();
    for (const GradientEdge& edge : node->inputs()) needed_.push_back(wants(edge) ? 1 : 0);
    results_.assign(needed_.size(), Tensor());
    Backward backward(grads, needed_, results_);
    running_node() = node;
    node->apply(backward);
    for (size_t input = 0; input < needed_.size(); ++input) {
      if (needed_[input] == 0) results_[input] = {};
    }
    if (anomaly_pause_.is_active()) check_gradients_for_nan(node->name(), grads, results_);
    if (!keeps_tape_) node->release();
    if (!task.is_target) std::ranges::fill(grads, Tensor());
    for (size_t input = 0; input < needed_.size(); ++input) {
      if (results_[input].defined()) send(node->inputs()[input], std::move(results_[input]));
    }
  }

  void open_sinks() {
    std::unordered_map<const Node*, const Node*> last_consumers;
    std::vector<GradientSink*> sinks;
    std::unordered_map<GradientSink*, std::vector<size_t>> positions;
    std::unordered_map<GradientSink*, std::vector<const Tasks::value_type*>> leaves;
    for (const Tasks::value_type* entry : order_) {
      const Node& node = *entry->first;
      for (const GradientEdge& edge : node.inputs()) last_consumers[edge.node().get()] = &node;
      const auto place = node.inputs().empty() ? GradientSink::place_of(node) : std::nullopt;
      if (!place) continue;
      if (!leaves.contains(place->sink)) sinks.push_back(place->sink);
      positions[place->sink].push_back(place->position);
      leaves[place->sink].push_back(entry);
    }
    for (GradientSink* sink : sinks) {
      std::shared_ptr<GradientSink::Pass> pass = sink->begin_pass(positions[sink]);
      if (pass == nullptr) continue;
      for (size_t i = 0; const Tasks::value_type* leaf : leaves[sink])
        diverted_[last_consumers[leaf->first]].push_back({leaf, pass.get(), positions[sink][i++]});
      passes_.push_back(std::move(pass));
    }
  }

  void feed_sinks(const Node* last_consumer) {
    const auto found = diverted_.find(last_consumer);
    if (found == diverted_.end()) return;
    for (const auto& [leaf, pass, position] : found->second) {
      call_hooks(*leaf);
      pass->take(position, std::exchange(grads_of(*leaf)[0], {}));
    }
  }

  void run() {
    const auto leaves =
        std::ranges::partition_point(order_, [](const auto* entry) { return entry->first->sequence() > 0; });
    feed_sinks(nullptr);
    for (auto next = order_.begin(); next != leaves; ++next) {
      call_hooks(**next);
      apply(**next);
      feed_sinks((*next)->first);
    }
    // A hook may throw, so all are called before any grad() changes.
    for (auto next = leaves; next != order_.end(); ++next) call_hooks(**next);
    for (const auto& pass : passes_) pass->finish();
    for (auto next = leaves; next != order_.end(); ++next) apply(**next);
  }

  const GradMode grad_mode_;
  const Autocast full_precision_{std::nullopt};
  const AnomalyPause anomaly_pause_;
  Node* const outer_node_ = running_node();
  const bool keeps_tape_;
  std::vector<GradientEdge> roots_;
  std::pmr::monotonic_buffer_resource task_memory_;
  Tasks tasks_{&task_memory_};
  // Consumers before producers.
  std::vector<Tasks::value_type*> order_;
  std::vector<Tensor> grads_;
  // Of the node that is being applied.
  std::vector<uint8_t> needed_;
  std::vector<Tensor> results_;
  std::vector<std::shared_ptr<GradientSink::Pass>> passes_;
  // By the node that completes their gradients; null for a leaf that is only an output of the pass.
  std::unordered_map<const Node*, std::vector<Diverted>> diverted_;
};

}  // namespace
}  // namespace autograd

void Tensor::backward(const Tensor& gradient, BackwardOptions options) const {
  autograd::Engine("backward", {*this}, {gradient}, options).run_to_leaves();
}

std::vector<Tensor> grad(List<Tensor> outputs, List<Tensor> inputs, List<Tensor> cotangents, BackwardOptions options) {
  for (const Tensor& input : inputs) {
    check_defined("grad", input);
    if (!input.requires_grad()) fail("grad", "an input does not require a gradient");
  }
  return autograd::Engine("grad", outputs, cotangents, options).run_to(inputs);
}

}  // namespace weft
