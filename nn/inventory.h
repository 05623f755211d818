#pragma once

#include <unordered_set>
#include <utility>

#include "weft/core/error.h"
#include "weft/nn/module.h"

namespace weft::nn {

// Everything in a module's tree, in the order in which it is listed and with dotted names.
class Inventory final : Members {
 public:
  enum class Role : uint8_t { kParameter, kBuffer, kOptionalBuffer };
  struct TensorEntry {
    std::string name;
    Tensor tensor;
    Role role;
    // Whether it was listed earlier under another name.
    bool is_repeat;
    // The position in `modules` of the one that listed it.
    size_t owner;
  };
  struct ModuleEntry {
    std::string name;
    Module* module;
    int depth;
  };

  explicit Inventory(Module& root) : modules{{"", &root, 0}} { root.list(*this); }

  std::vector<TensorEntry> tensors;
  std::vector<ModuleEntry> modules;

 private:
  void parameter(std::string_view name, const Tensor& tensor) override { add(name, tensor, Role::kParameter); }
  void buffer(std::string_view name, const Tensor& tensor) override { add(name, tensor, Role::kBuffer); }
  void optional_buffer(std::string_view name, const Tensor& tensor) override {
    add(name, tensor, Role::kOptionalBuffer);
  }

  void module(std::string_view name, Module& child) override {
    modules.push_back({full_name(name), &child, modules[current_].depth + 1});
    const size_t outer = std::exchange(current_, modules.size() - 1);
    child.list(*this);
    current_ = outer;
  }

  void add(std::string_view name, const Tensor& tensor, Role role) {
    if (tensor.defined())
      tensors.push_back({full_name(name), tensor, role, !seen_.insert(&tensor.impl()).second, current_});
  }

  std::string full_name(std::string_view name) const {
    return (current_ == 0 ? std::string() : modules[current_].name + '.').append(name);
  }

  size_t current_ = 0;
  std::unordered_set<const TensorImpl*> seen_;
};

}  // namespace weft::nn
