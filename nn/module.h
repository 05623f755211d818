#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/core/tensor.h"

namespace weft::nn {

class Module;

// Receives a module's members, each under its PyTorch name. Undefined tensors are skipped.
class Members {
 public:
  virtual void parameter(std::string_view name, const Tensor& tensor) = 0;
  // State that is not trained, such as a running mean.
  virtual void buffer(std::string_view name, const Tensor& tensor) = 0;
  virtual void module(std::string_view name, Module& child) = 0;

 protected:
  ~Members() = default;
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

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
class Module {
 public:
  Module() = default;
  Module(const Module&) = default;
  Module(Module&&) = default;
  Module& operator=(const Module&) = default;
  Module& operator=(Module&&) = default;
  virtual ~Module() = default;

  // Names this module's own parameters, buffers and children.
  virtual void list(Members& /*members*/) {}

  // Of the whole tree, with dotted names. A tensor that appears twice is listed once.
  NamedTensors named_parameters();
  NamedTensors named_buffers();
  std::vector<Tensor> parameters();

  // Moves every tensor, or converts the floating ones. Handles, such as an optimizer's, follow.
  void to(Device device);
  void to(DType dtype);

  // Modules start in training mode.
  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const { return is_training_; }

  // Drops every parameter's gradient.
  void zero_grad();

 private:
  bool is_training_ = true;
};

// A module from one tensor to one tensor.
class Layer : public Module {
 public:
  virtual Tensor forward(const Tensor& x) = 0;
  Tensor operator()(const Tensor& x) { return forward(x); }
};

// Layers applied in turn, named "0", "1" and so on.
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

  template <std::derived_from<Layer> L>
  void append(L layer) {
    constexpr auto kCopy = [](const Layer& original) -> std::unique_ptr<Layer> {
      return std::make_unique<L>(static_cast<const L&>(original));
    };
    layers_.push_back({std::make_unique<L>(std::move(layer)), kCopy});
  }

  size_t size() const { return layers_.size(); }
  Layer& operator[](size_t position);

  Tensor forward(const Tensor& x) override;
  void list(Members& members) override;

 private:
  struct Entry {
    std::unique_ptr<Layer> layer;
    std::unique_ptr<Layer> (*copy)(const Layer&);
  };

  std::vector<Entry> layers_;
};

}  // namespace weft::nn
