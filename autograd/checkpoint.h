#pragma once

#include "weft/autograd/function.h"

namespace weft {

// function(inputs), without keeping what its ops save: the backward pass runs it again. That run draws the same random
// numbers, has the same Autocast, and leaves running statistics as they are. The function is kept until then, so what
// it captures by reference must last, and must not have changed.
Tensors checkpoint(TensorFunction function, const Tensors& inputs);

// For one input and one output. Pass a module by std::ref, or in a lambda, to spare a copy of it.
Tensor checkpoint(std::function<Tensor(const Tensor&)> function, const Tensor& input);

}  // namespace weft
