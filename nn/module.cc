#include "weft/nn/module.h"

#include <unordered_set>

#include "weft/autograd/primitives.h"
#include "weft/core/error.h"

namespace weft::nn {
namespace {

// Everything in a module's tree.
class Inventory final : Members {
 public:
  explicit Inventory(Module& root) : modules{&root} { root.list(*this); }

  NamedTensors parameters, buffers;
  std::vector<Module*> modules;

 private:
  void parameter(std::string_view name, const Tensor& tensor) override { add(parameters, name, tensor); }
  void buffer(std::string_view name, const Tensor& tensor) override { add(buffers, name, tensor); }

  void module(std::string_view name, Module& child) override {
    modules.push_back(&child);
    const std::string outer = std::exchange(prefix_, concat(prefix_, name, '.'));
    child.list(*this);
    prefix_ = outer;
  }

  void add(NamedTensors& list, std::string_view name, const Tensor& tensor) {
    if (tensor.defined() && seen_.insert(&tensor.impl()).second) list.emplace_back(concat(prefix_, name), tensor);
  }

  std::string prefix_;
  std::unordered_set<const TensorImpl*> seen_;
};

// Converts everything before it replaces anything, so that a failure leaves the module as it was.
template <class Convert>
void convert_all(Module& module, const Convert& convert) {
  const Inventory inventory(module);
  std::vector<std::pair<Tensor, Tensor>> changes;
  for (const NamedTensors* list : {&inventory.parameters, &inventory.buffers}) {
    for (const auto& [name, tensor] : *list) {
      if (!tensor.is_leaf()) fail("Module::to", name, " was computed from other tensors; detach() it");
      const Tensor before = tensor.detach(), after = convert(before);
      if (!after.is_same(before)) changes.emplace_back(tensor, after);
    }
  }
  for (const auto& [tensor, data] : changes) autograd::replace_data(tensor, data);
}

}  // namespace

NamedTensors Module::named_parameters() { return Inventory(*this).parameters; }

NamedTensors Module::named_buffers() { return Inventory(*this).buffers; }

std::vector<Tensor> Module::parameters() {
  std::vector<Tensor> tensors;
  for (auto& [name, tensor] : named_parameters()) tensors.push_back(std::move(tensor));
  return tensors;
}

void Module::to(Device device) {
  convert_all(*this, [&](const Tensor& tensor) { return tensor.to(device); });
}

void Module::to(DType dtype) {
  if (!is_floating(dtype)) fail("Module::to", "expected a floating-point dtype, but got ", dtype);
  convert_all(*this, [&](const Tensor& tensor) { return is_floating(tensor.dtype()) ? tensor.to(dtype) : tensor; });
}

void Module::train(bool training) {
  const Inventory inventory(*this);
  for (Module* module : inventory.modules) module->is_training_ = training;
}

void Module::zero_grad() {
  for (const Tensor& parameter : parameters()) parameter.set_grad({});
}

Sequential::Sequential(const Sequential& other) : Layer(other) {
  for (const Entry& entry : other.layers_) layers_.push_back({entry.copy(*entry.layer), entry.copy});
}

Layer& Sequential::operator[](size_t position) {
  if (position >= size()) fail("Sequential", "position ", position, " is out of range for ", size(), " layers");
  return *layers_[position].layer;
}

Tensor Sequential::forward(const Tensor& x) {
  Tensor value = x;
  for (const Entry& entry : layers_) value = (*entry.layer)(value);
  return value;
}

void Sequential::list(Members& members) {
  for (size_t position = 0; position < size(); ++position)
    members.module(std::to_string(position), *layers_[position].layer);
}

}  // namespace weft::nn
