#pragma once

#include "weft/core/tensor.h"

namespace weft::nn {

// kReflect mirrors about the edge element, kReplicate repeats it, and kCircular wraps around.
enum class PadMode : uint8_t { kConstant, kReflect, kReplicate, kCircular };

// `amounts` go before and after the last dimension, then the one before it, and so on. A negative amount crops.
Tensor pad(const Tensor& x, List<int64_t> amounts, PadMode mode = PadMode::kConstant, const Scalar& value = 0);

}  // namespace weft::nn
