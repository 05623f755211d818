#pragma once

#include <functional>
#include <map>
#include <string>

#include "weft/core/tensor.h"

namespace weft {

// Tensors by name, as a weights file holds them.
using StateDict = std::map<std::string, Tensor>;

// Something that a checkpoint can hold: a module, an optimizer, a schedule, a data loader, or a class of your own.
class Stateful {
 public:
  // The tensors may share memory with the object, so save or clone them before it next changes.
  virtual StateDict state_dict() = 0;
  // Checks `state` and returns the action that copies it in. Only this first half may refuse, and it changes nothing,
  // so several objects can be loaded all together or not at all.
  virtual std::function<void()> prepare_load(const StateDict& state) = 0;

  // Both halves at once.
  void load_state_dict(const StateDict& state) { prepare_load(state)(); }

 protected:
  ~Stateful() = default;
};

}  // namespace weft
