#include "weft/nn/module.h"

#include <utility>

#include "weft/autograd/primitives.h"
#include "weft/core/error.h"
#include "weft/nn/inventory.h"

namespace weft::nn {
namespace {

using Role = Inventory::Role;

NamedTensors named(Module& module, bool wants_parameters) {
  NamedTensors tensors;
  for (auto& entry : Inventory(module).tensors) {
    if (!entry.is_repeat && (entry.role == Role::kParameter) == wants_parameters)
      tensors.emplace_back(std::move(entry.name), std::move(entry.tensor));
  }
  return tensors;
}

std::vector<Tensor> unnamed(const NamedTensors& pairs) {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : pairs) tensors.push_back(tensor);
  return tensors;
}

void replace_if_defined(Tensor& value, Tensor replacement) {
  if (replacement.defined()) value = std::move(replacement);
}

// Converts everything before it replaces anything, so that a failure leaves the module as it was.
template <class Convert>
void convert_all(Module& module, const Convert& convert) {
  std::vector<std::pair<Tensor, Tensor>> changes;
  for (const auto& entry : Inventory(module).tensors) {
    if (entry.is_repeat) continue;
    if (!entry.tensor.is_leaf()) fail("Module::to", entry.name, " was computed from other tensors; detach() it");
    const Tensor before = entry.tensor.detach(), after = convert(before);
    if (!after.is_same(before)) changes.emplace_back(entry.tensor, after);
  }
  for (const auto& [tensor, data] : changes) autograd::replace_data(tensor, data);
}

}  // namespace

NamedTensors Module::named_parameters() { return named(*this, true); }

NamedTensors Module::named_buffers() { return named(*this, false); }

std::vector<Tensor> Module::parameters() { return unnamed(named_parameters()); }

std::vector<Tensor> Module::buffers() { return unnamed(named_buffers()); }

int64_t Module::parameter_count() {
  int64_t count = 0;
  for (const Tensor& parameter : parameters()) count += parameter.numel();
  return count;
}

std::vector<std::pair<std::string, Module*>> Module::named_modules() {
  std::vector<std::pair<std::string, Module*>> modules;
  for (const auto& entry : Inventory(*this).modules) modules.emplace_back(entry.name, entry.module);
  return modules;
}

void Module::to(Device device) {
  convert_all(*this, [&](const Tensor& tensor) { return tensor.to(device); });
}

void Module::to(DType dtype) {
  if (!is_floating(dtype)) fail("Module::to", "expected a floating-point dtype, but got ", dtype);
  convert_all(*this, [&](const Tensor& tensor) { return is_floating(tensor.dtype()) ? tensor.to(dtype) : tensor; });
}

void Module::train(bool training) {
  for (const auto& entry : Inventory(*this).modules) entry.module->is_training_ = training;
}

void Module::zero_grad() {
  for (const Tensor& parameter : parameters()) parameter.set_grad({});
}

void Module::freeze() {
  for (const Tensor& parameter : parameters()) parameter.requires_grad_(false).set_grad({});
}

void Module::unfreeze() {
  for (const Tensor& parameter : parameters()) parameter.requires_grad_();
}

Tensor Layer::operator()(const Tensor& x) {
  return between_hooks(x, [this](const Tensor& input) { return forward(input); });
}

Tensor Layer::between_hooks(const Tensor& x, const std::function<Tensor(const Tensor&)>& compute) {
  Tensor input = x;
  pre_hooks_.for_each([&](const auto& hook) { replace_if_defined(input, hook(input)); });
  Tensor output = compute(input);
  hooks_.for_each([&](const auto& hook) { replace_if_defined(output, hook(input, output)); });
  return output;
}

HookHandle Layer::register_forward_pre_hook(std::function<Tensor(const Tensor&)> hook) {
  return pre_hooks_.add(std::move(hook));
}

HookHandle Layer::register_forward_hook(std::function<Tensor(const Tensor&, const Tensor&)> hook) {
  return hooks_.add(std::move(hook));
}

Sequential::Sequential(const Sequential& other) : Layer(other) {
  for (const Entry& entry : other.layers_) layers_.push_back({entry.copy(*entry.layer), entry.copy});
}

void Sequential::check_position(size_t position) const {
  if (position >= size()) fail("Sequential", "position ", position, " is out of range for ", size(), " layers");
}

Layer& Sequential::operator[](size_t position) {
  check_position(position);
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
