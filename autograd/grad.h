#pragma once

#include <vector>

#include "weft/core/tensor.h"

namespace weft {

// The gradients of `outputs` with respect to `inputs`, leaving every grad() as it is. Each output is weighted by its
// entry of `cotangents`; real scalars need none. An input that had no effect gets zeros.
std::vector<Tensor> grad(List<Tensor> outputs, List<Tensor> inputs, List<Tensor> cotangents = {},
                         BackwardOptions options = {});

}  // namespace weft
