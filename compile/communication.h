#pragma once

#include "weft/core/primitive.h"

namespace weft::compiler {

// A primitive that waits for other processes. A plan starts it as early as it can, on a branch of its own.
class Communication : public Primitive {
 public:
  using Primitive::Primitive;

 protected:
  ~Communication() = default;
};

}  // namespace weft::compiler
