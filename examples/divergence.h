#pragma once

#include "weft/weft.h"

namespace weft::examples {

// Call it before saving, so that a run that has diverged does not replace a good file.
inline void check_finite(nn::Module& model) {
  for (const auto& [name, tensor] : model.state_dict()) {
    if (!isfinite(tensor).all().item<bool>())
      fail("training", name, " is no longer finite, so nothing was saved; lower the learning rate");
  }
}

}  // namespace weft::examples
