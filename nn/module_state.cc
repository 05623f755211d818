// A module's tensors to and from a StateDict.

#include <set>

#include "weft/core/tensor_factory.h"
#include "weft/nn/inventory.h"
#include "weft/ops/copy.h"
#include "weft/ops/pointwise.h"

namespace weft::nn {
namespace {

constexpr const char* kOp = "load_state_dict";

bool same_values(const Tensor& a, const Tensor& b) {
  return allclose(a, b.to(a.device()), {.rtol = 0, .atol = 0, .equal_nan = true});
}

// Matches given tensors with a module's, and readies every copy before any is made.
class Loader {
 public:
  Loader(Module& module, const StateDict& state, const LoadOptions& options) : inventory_(module) {
    StateDict given = renamed(state, options);
    std::set<const TensorImpl*> named;
    for (const auto& entry : inventory_.tensors) {
      const auto source = given.extract(entry.name);
      if (source.empty()) continue;
      named.insert(&entry.tensor.impl());
      match(entry, source.mapped().detach(), options.transpose && options.transpose(entry.name));
    }
    for (const auto& entry : inventory_.tensors) {
      if (!entry.is_repeat && entry.role != Inventory::Role::kOptionalBuffer && !named.contains(&entry.tensor.impl()))
        report_.missing.push_back(entry.name);
    }
    for (const auto& [name, tensor] : given) report_.unexpected.push_back(name);
    if (options.strict) {
      add_list("missing", report_.missing);
      add_list("unexpected", report_.unexpected);
    }
    if (!problems_.empty()) fail(kOp, "the tensors do not fit the module, which is unchanged:", problems_);
  }

  const LoadReport& report() const { return report_; }

  std::function<void()> action() const {
    return [copies = copies_] {
      for (const auto& [key, copy] : copies) copy.target.copy_(copy.source);
    };
  }

 private:
  struct Copy {
    std::string name;
    Tensor target, source;
  };

  StateDict renamed(const StateDict& state, const LoadOptions& options) {
    StateDict result;
    for (const auto& [key, tensor] : state) {
      const std::string name = options.rename ? options.rename(key) : key;
      if (name.empty() && options.rename) continue;
      if (!tensor.defined()) {
        add_problem(key, " is undefined");
      } else if (!result.emplace(name, tensor).second) {
        add_problem(key, " is the second key to be renamed to ", name);
      }
    }
    return result;
  }

  void match(const Inventory::TensorEntry& entry, Tensor source, bool is_transposed) {
    const Tensor target = entry.tensor.detach();
    if (is_transposed && source.dim() != 2)
      return add_problem(entry.name, " is to be transposed, but has shape ", source.sizes());
    if (is_transposed) source = source.t();
    if (source.sizes() != target.sizes()) {
      return add_problem(entry.name, " has shape ", source.sizes(), is_transposed ? " once transposed" : "",
                         ", but the module's has ", target.sizes());
    }
    const bool is_same_kind = is_floating(source.dtype()) == is_floating(target.dtype()) &&
                              is_complex(source.dtype()) == is_complex(target.dtype());
    if (!is_same_kind) return add_problem(entry.name, " is ", source.dtype(), ", but the module's is ", target.dtype());
    check_writable(kOp, target);
    // With the conversions done now, the copies need no memory and so cannot fail halfway.
    source = to_layout(source, target.dtype(), dense_strides_like(target.layout()));
    const auto is_shared = [&](const auto& own) { return shares_storage(own.tensor, source); };
    if (std::ranges::any_of(inventory_.tensors, is_shared)) source = source.clone();
    const auto [earlier, is_new] = copies_.emplace(&entry.tensor.impl(), Copy{entry.name, target, source});
    if (!is_new && !same_values(earlier->second.source, source))
      add_problem(entry.name, " is tied to ", earlier->second.name, ", but has other values");
  }

  template <class... Parts>
  void add_problem(const Parts&... parts) {
    problems_ += concat("\n  ", parts...);
  }

  void add_list(const char* label, const std::vector<std::string>& names) {
    for (const std::string& name : names)
      problems_ += &name == names.data() ? concat("\n  ", label, ": ", name) : ", " + name;
  }

  const Inventory inventory_;
  std::map<const TensorImpl*, Copy> copies_;
  LoadReport report_;
  std::string problems_;
};

}  // namespace

StateDict Module::state_dict() {
  StateDict state;
  for (const auto& entry : Inventory(*this).tensors) {
    if (!state.emplace(entry.name, entry.tensor.detach()).second)
      fail("state_dict", "the module lists two tensors as ", entry.name);
  }
  return state;
}

LoadReport Module::load_state_dict(const StateDict& state, const LoadOptions& options) {
  const Loader loader(*this, state, options);
  loader.action()();
  return loader.report();
}

std::function<void()> Module::prepare_load(const StateDict& state) { return Loader(*this, state, {}).action(); }

}  // namespace weft::nn
