#pragma once

// What optimizers, schedules and the scaler share to write and read a StateDict. docs/optim.md lists the keys.

#include <set>
#include <string>
#include <string_view>
#include <type_traits>

#include "weft/core/error.h"
#include "weft/core/state.h"

namespace weft::optim {

// The op that a refused state is reported under.
inline constexpr const char* kLoadOp = "load_state_dict";

// A named number, flag or enumerator in host memory. It is stored as a 0-d tensor of its own type.
struct Field {
  template <class T>
  Field(const char* name, T& value) : name(name), address(&value) {
    if constexpr (std::is_enum_v<T>) {
      dtype = dtype_of<std::underlying_type_t<T>>();
    } else {
      dtype = dtype_of<T>();
    }
  }

  const char* name;
  void* address;
  DType dtype;
};

// Throws unless every field is finite and not negative.
void check_fields(const char* op, List<Field> fields);

// A state that holds only the name of the class that writes it.
StateDict new_state(std::string_view kind);
// Adds each under `prefix` and its name.
void write_fields(StateDict& state, const std::string& prefix, List<Field> fields);

// Hands out a state's tensors, and throws for one that is missing or does not fit.
class StateReader {
 public:
  // Throws unless new_state(kind) began the state.
  StateReader(const StateDict& state, std::string_view kind);

  bool has(const std::string& key) const { return state_.contains(key); }
  // The state's own tensor, of any length.
  Tensor list(const std::string& key, DType dtype);
  // The state's own tensor, of exactly this shape and dtype.
  Tensor exactly(const std::string& key, const Shape& sizes, DType dtype);
  // Fills `target` from a tensor of its shape and any floating-point dtype, and returns it.
  Tensor copy_into(const std::string& key, const Tensor& target);
  // The values must also pass check_fields.
  void read_fields(const std::string& prefix, List<Field> fields);
  // Throws if the state has a key that nothing asked for.
  void finish() const;

  // Throws, giving the parts as the reason.
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(kLoadOp, "the state does not fit this ", kind_, ", which is unchanged: ", parts...);
  }

 private:
  Tensor take(const std::string& key);

  const StateDict& state_;
  std::string kind_;
  std::set<std::string> taken_;
};

}  // namespace weft::optim
