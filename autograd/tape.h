#pragma once

// How an op puts itself on the tape:
//
//   Tensor out = ...;
//   if (autograd::tracks({x})) {
//     autograd::record("square", {out}, {x}, [x = Saved(x)](const Tensor& grad) { return 2 * grad * *x; });
//   }
//
// A gradient may have a broadcast shape or another dtype: the engine sums and converts it.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "weft/autograd/modes.h"
#include "weft/core/instruction.h"
#include "weft/core/tensor.h"

namespace weft::autograd {

// One visit of the engine to a node.
class Backward {
 public:
  Backward(std::span<const Tensor> grads, std::span<const uint8_t> needed, std::span<Tensor> results)
      : grads_(grads), needed_(needed), results_(results) {}

  // The gradient of an output. With several outputs, those that had no effect have an undefined one.
  const Tensor& grad(size_t output = 0) const { return grads_[output]; }
  // Whether an input's gradient will be used, and handing it over.
  bool needs(size_t input) const { return needed_[input] != 0; }
  void give(size_t input, Tensor grad) { results_[input] = std::move(grad); }

 private:
  std::span<const Tensor> grads_;
  std::span<const uint8_t> needed_;
  std::span<Tensor> results_;
};

// Those of Tensor::register_hook().
using GradientHooks = Hooks<Tensor(const Tensor&)>;

// An op on the tape.
class Node : public std::enable_shared_from_this<Node> {
 public:
  // What an output's gradient must look like.
  struct Output {
    Shape sizes;
    DType dtype;
    Device device;
  };

  Node(const char* name, List<TensorRef> outputs, List<TensorRef> inputs);
  virtual ~Node() = default;

  // Gives each input that needs one its gradient.
  virtual void apply(Backward& backward) = 0;
  // Frees the tensors that apply() needs.
  virtual void release() {}

  const char* name() const { return name_; }
  // Larger than that of every node that this one depends on.
  uint64_t sequence() const { return sequence_; }
  // Where each input's gradient goes.
  const std::vector<GradientEdge>& inputs() const { return inputs_; }
  size_t output_count() const { return 1 + more_outputs_.size(); }
  const Output& output(size_t number) const { return number == 0 ? first_output_ : more_outputs_[number - 1]; }

  // By output. Any may be null, and the list ends after the last that is not.
  std::vector<std::shared_ptr<GradientHooks>> hooks;

 private:
  const char* name_;
  std::vector<GradientEdge> inputs_;
  uint64_t sequence_;
  Output first_output_;
  std::vector<Output> more_outputs_;
};

// The node that this thread's engine is applying.
Node*& running_node();

// The elements of a saved tensor, where something other than its op decides how long they stay.
struct Evictable {
  Tensor values;
  uint64_t version;
  // Fills in the other two again.
  std::function<void()> recompute;
};

// If this is not null, the tensors that this thread saves are evictable, and are added to it.
std::vector<std::shared_ptr<Evictable>>*& evictable_list();

// A tensor that a backward function will need. It holds the elements and the history but not the handle, which
// could come to own the node and so never be freed.
class Saved {
 public:
  Saved() = default;
  // Holds nothing if the tensor is undefined or not `wanted`.
  explicit Saved(const Tensor& input, bool wanted = true);
  // For a result of the op that is being recorded.
  static Saved output(const Tensor& result, int number = 0);

  // False for one that was undefined or not wanted.
  bool holds_tensor() const { return tensor_.defined(); }
  // Throws if the tensor has been written since.
  Tensor operator*() const;

 private:
  Tensor tensor_;
  uint64_t version_ = 0;
  int output_ = -1;
  // With this, tensor_ has no storage.
  std::shared_ptr<Evictable> evictable_;
};

// Where the tensor's gradient goes now. A view's edge is remade if its base has been written since.
const GradientEdge& edge_of(const Tensor& tensor);

// Whether an op on these inputs, of which some may be undefined, belongs on the tape.
bool tracks(List<TensorRef> inputs);

// Whether a backward pass from the outputs would reach a leaf that is not among `leaves`.
bool reaches_other_leaves(List<Tensor> outputs, List<Tensor> leaves);
// Whether it would reach one that is.
bool reaches_any(List<Tensor> outputs, List<Tensor> leaves);

// It grows with every write to any of them. Some may be undefined.
uint64_t total_version(List<Tensor> tensors);

// Text that lasts as long as the process, as the names of nodes and primitives must.
const char* lasting_name(std::string_view name);

// The error of a second backward pass without retain_graph.
[[noreturn]] void throw_released(const char* op);

// The node that record() makes.
template <class Function>
class FunctionNode final : public Node {
 public:
  FunctionNode(const char* name, List<TensorRef> outputs, List<TensorRef> inputs, Function&& function)
      : Node(name, outputs, inputs), function_(std::move(function)) {}

  void apply(Backward& backward) override {
    if (!function_) throw_released(name());
    if constexpr (std::is_invocable_v<const Function&, Backward&>) {
      (*function_)(backward);
    } else {
      backward.give(0, (*function_)(backward.grad()));
    }
  }

  void release() override {
    // What holds no tensor can run again, so a view of a parameter may be used in many steps.
    if constexpr (!std::is_trivially_destructible_v<Function>) function_.reset();
  }

 private:
  std::optional<Function> function_;
};

// Makes `node` the history of the outputs that can have a gradient.
void attach(const std::shared_ptr<Node>& node, List<TensorRef> outputs);

// Records an op whose inputs tracks() accepted. `backward` takes a Backward&, or for one input and one output maps
// a gradient to a gradient.
template <class Function>
void record(const char* name, List<TensorRef> outputs, List<TensorRef> inputs, Function backward) {
  attach(std::make_shared<FunctionNode<Function>>(name, outputs, inputs, std::move(backward)), outputs);
}

// record() if tracks(), for an op of one input that saves no tensor.
template <class Function>
Tensor derived(const char* name, Tensor output, const Tensor& input, const Function& backward) {
  if (tracks({input})) record(name, {output}, {input}, backward);
  return output;
}

}  // namespace weft::autograd
