#pragma once

#include "weft/core/primitive.h"
#include "weft/kernels/program.h"

namespace weft::kernels::cpu {

// Runs each program tile by tile, one vectorized loop per node, so that only its inputs and outputs leave the cache.
std::unique_ptr<Executable> prepare_interpreted(const std::vector<Program>& programs, const Signature& signature);

}  // namespace weft::kernels::cpu
