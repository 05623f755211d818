#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/core/format.h"
#include "weft/core/state.h"

namespace weft::nn {

class Module;

// Receives a module's members, each under its PyTorch name. Undefined tensors are skipped.
class Members {
 public:
  // A leaf that is trained.
  virtual void parameter(std::string_view name, const Tensor& tensor) = 0;
  // State that is not trained, such as a running mean.
  virtual void buffer(std::string_view name, const Tensor& tensor) = 0;
  // A buffer that keeps its value when a weights file lacks it.
  virtual void optional_buffer(std::string_view name, const Tensor& tensor) { buffer(name, tensor); }
  // Its members get `name` and a dot before their own names.
  virtual void module(std::string_view name, Module& child) = 0;
  // The modules of a vector or array, as "name.0", "name.1" and so on.
  template <class Range>
  void modules(std::string_view name, Range& children) {
    size_t position = 0;
    for (Module& child : children) module(std::string(name) + '.' + std::to_string(position++), child);
  }

 protected:
  ~Members() = default;
};

// In the order in which the modules list them.
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

// For weights whose names or layout differ from the module's.
struct LoadOptions {
  // Whether missing and unexpected keys are errors. A wrong shape always is.
  bool strict = true;
  // Gives the module's name for a key, or "" to leave that tensor out.
  std::function<std::string(const std::string& key)> rename;
  // Says, by the module's name, which matrices are stored transposed.
  std::function<bool(const std::string& name)> transpose;
};

// What a load that was not strict passed over.
struct LoadReport {
  std::vector<std::string> missing, unexpected;
};

// A part of a model. It is an ordinary value, and a copy shares the original's tensors.
//
//   struct Residual : nn::Layer {
//     nn::Linear up{64, 256}, down{256, 64};
//     Tensor forward(const Tensor& x) override { return x + down(nn::relu(up(x))); }
//     void list(nn::Members& members) override {
//       members.module("up", up);
//       members.module("down", down);
//     }
//   };
class Module : public Stateful {
 public:
  Module() = default;
  Module(const Module&) = default;
  Module(Module&&) = default;
  virtual ~Module() = default;

  // Names this module's own parameters, buffers and children.
  virtual void list(Members& /*members*/) {}

  // Of the whole tree, with dotted names. A tensor that appears twice is listed once.
  NamedTensors named_parameters();
  NamedTensors named_buffers();
  std::vector<Tensor> parameters();
  std::vector<Tensor> buffers();
  // Of elements, not of tensors.
  int64_t parameter_count();
  // This module, under "", and all below it.
  std::vector<std::pair<std::string, Module*>> named_modules();

  // Every parameter and buffer, without history. As in PyTorch, a tied weight appears under each of its names.
  StateDict state_dict() override;
  // Copies values in, converting between floating dtypes and between devices. One name is enough for a tied weight.
  // It throws one error that lists every problem, and has then changed nothing.
  LoadReport load_state_dict(const StateDict& state, const LoadOptions& options = {});
  std::function<void()> prepare_load(const StateDict& state) override;

  // Moves every tensor, or converts the floating ones. Handles, such as an optimizer's, follow.
  void to(Device device);
  void to(DType dtype);

  // Modules start in training mode.
  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const { return is_training_; }

  // Drops every parameter's gradient.
  void zero_grad();
  // Stops the parameters from getting gradients, and drops those that they have, so that optimizers skip them.
  void freeze();
  // Makes all of them require gradients again.
  void unfreeze();

 protected:
  // Through a reference to the base, an assignment would copy none of the weights.
  Module& operator=(const Module&) = default;
  Module& operator=(Module&&) = default;

 private:
  bool is_training_ = true;
};

// Prints the tree, with each module's type, its tensors' shapes and the counts of parameters.
std::ostream& operator<<(std::ostream& out, Module& module);

// A module from one tensor to one tensor.
class Layer : public Module {
 public:
  Layer() = default;
  Layer(const Layer&) = default;
  Layer(Layer&&) = default;
  ~Layer() override = default;

  // Override this, but call the layer itself, so that its hooks run.
  virtual Tensor forward(const Tensor& x) = 0;
  // forward(), between the hooks.
  Tensor operator()(const Tensor& x);

  // A defined result takes the place of the input, or of the output. Copies made afterwards get the hooks too.
  HookHandle register_forward_pre_hook(std::function<Tensor(const Tensor& input)> hook);
  HookHandle register_forward_hook(std::function<Tensor(const Tensor& input, const Tensor& output)> hook);

 protected:
  Layer& operator=(const Layer&) = default;
  Layer& operator=(Layer&&) = default;

  // For an operator() with further arguments.
  Tensor between_hooks(const Tensor& x, const std::function<Tensor(const Tensor&)>& compute);

 private:
  Hooks<Tensor(const Tensor&)> pre_hooks_;
  Hooks<Tensor(const Tensor&, const Tensor&)> hooks_;
};

// Layers applied in turn, named "0", "1" and so on. One Sequential alone is copied, not nested; append() nests it.
class Sequential final : public Layer {
 public:
  template <std::derived_from<Layer>... Layers>
  explicit Sequential(Layers... layers) {
    (append(std::move(layers)), ...);
  }
  Sequential(const Sequential& other);
  Sequential(Sequential&&) = default;
  Sequential& operator=(const Sequential& other) { return *this = Sequential(other); }
  Sequential& operator=(Sequential&&) = default;
  ~Sequential() override = default;

  // Adds a last layer, of which it keeps its own copy.
  template <std::derived_from<Layer> L>
  void append(L layer) {
    constexpr auto kCopy = [](const Layer& original) -> std::unique_ptr<Layer> {
      return std::make_unique<L>(static_cast<const L&>(original));
    };
    layers_.push_back({std::make_unique<L>(std::move(layer)), kCopy});
  }

  // Such as a new head for fine-tuning.
  template <std::derived_from<Layer> L>
  void replace(size_t position, L layer) {
    check_position(position);
    append(std::move(layer));
    std::swap(layers_[position], layers_.back());
    layers_.pop_back();
  }

  size_t size() const { return layers_.size(); }
  // Throws if there is no such layer. Cast the result to reach its weights.
  Layer& operator[](size_t position);

  Tensor forward(const Tensor& x) override;
  void list(Members& members) override;

 private:
  struct Entry {
    std::unique_ptr<Layer> layer;
    std::unique_ptr<Layer> (*copy)(const Layer&);
  };

  void check_position(size_t position) const;

  std::vector<Entry> layers_;
};

}  // namespace weft::nn

template <std::derived_from<weft::nn::Module> AnyModule>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): it depends on a type of ours
struct std::formatter<AnyModule> : weft::StreamFormatter {
  auto format(weft::nn::Module& module, auto& context) const {
    std::ostringstream text;
    text << module;
    return StreamFormatter::format(text.view(), context);
  }
};
