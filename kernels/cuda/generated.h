#pragma once

#include "weft/core/primitive.h"
#include "weft/kernels/program.h"

namespace weft::kernels::cuda {

// Runs the programs as generated kernels. Programs that get the same kernel share launches.
std::unique_ptr<Executable> prepare_generated(const std::vector<Program>& programs, const Signature& signature);

}  // namespace weft::kernels::cuda
