#pragma once

// Scoped switches. Each affects only the thread that makes it.

#include <optional>

#include "weft/core/dtype.h"

namespace weft {

// Whether ops are added to the tape. They are, until a guard says otherwise.
bool is_grad_enabled();

// Turns the tape on or off until the end of the scope. GradMode(true) undoes an outer NoGrad.
class GradMode {
 public:
  explicit GradMode(bool enabled);
  ~GradMode();
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;

 private:
  bool previous_;
};

// PyTorch's no_grad: `NoGrad no_grad;` keeps the rest of the scope off the tape.
class NoGrad : GradMode {
 public:
  NoGrad() : GradMode(false) {}
};

// Mixed precision, on every device: matmul, linear, einsum, convolution and attention cast float32 and half inputs to
// `dtype`, and losses give float32. Backward passes use the types that the forward pass did.
class Autocast {
 public:
  // Takes kBFloat16 or kFloat16, or std::nullopt to undo an outer Autocast.
  explicit Autocast(std::optional<DType> dtype = kBFloat16);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

  // That of this thread's innermost Autocast, if it has one.
  static std::optional<DType> dtype();

 private:
  std::optional<DType> previous_;
};

}  // namespace weft
