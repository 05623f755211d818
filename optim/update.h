#pragma once

#include "weft/kernels/formula.h"

namespace weft::optim {

// Stores a new value, unless the device has met a bad index and the gradients cannot be trusted.
inline void store_unless_faulted(kernels::Builder& b, int output, const kernels::Expr& before,
                                 const kernels::Expr& after) {
  b.store(output, where(b.faulted(), before, after));
}

}  // namespace weft::optim
