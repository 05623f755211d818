#include <cxxabi.h>

#include <cstdlib>
#include <format>
#include <ostream>

#include "weft/nn/inventory.h"

namespace weft::nn {
namespace {

// Without namespaces and template arguments.
std::string type_name(const Module& module) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(typeid(module).name(), nullptr, nullptr, nullptr), std::free);
  std::string_view name = demangled.get();
  name = name.substr(0, name.find('<'));
  return std::string(name.substr(name.rfind(':') + 1));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Module& module) {
  const Inventory inventory(module);
  std::vector<std::string> shapes(inventory.modules.size());
  int64_t total = 0, frozen = 0;
  for (const auto& [name, tensor, role, is_repeat, owner] : inventory.tensors) {
    if (role != Inventory::Role::kParameter) continue;
    shapes[owner] += concat(shapes[owner].empty() ? "  " : ", ", name.substr(name.rfind('.') + 1), ' ', tensor.sizes(),
                            is_repeat ? " tied" : "", tensor.requires_grad() ? "" : " frozen");
    total += is_repeat ? 0 : tensor.numel();
    frozen += is_repeat || tensor.requires_grad() ? 0 : tensor.numel();
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    const auto& [name, child, depth] = inventory.modules[i];
    out << std::format("{:{}}{}{}{}{}\n", "", 2 * depth, name, i == 0 ? "" : ": ", type_name(*child), shapes[i]);
  }
  return out << total << " parameters, " << total - frozen << " trainable\n";
}

}  // namespace weft::nn
