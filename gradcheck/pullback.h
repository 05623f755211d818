#pragma once

#include "weft/autograd/function.h"

namespace weft {

// grad() for outputs of which any, or all, may be off the tape.
Tensors pull_back(const Tensors& outputs, const Tensors& inputs, const Tensors& cotangents, BackwardOptions options);

}  // namespace weft
