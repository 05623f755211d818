#pragma once

#include <functional>

#include "weft/core/instruction.h"

namespace weft::optim {

// Calls visit(earlier, later) with the positions of each two tensors that are the same or share elements. It only
// compares tensors whose ranges in one storage meet.
void for_each_overlap(List<TensorRef> tensors, const std::function<void(size_t, size_t)>& visit);

}  // namespace weft::optim
