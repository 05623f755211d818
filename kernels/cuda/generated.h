#pragma once

#include "weft/core/primitive.h"
#include "weft/kernels/program.h"

namespace weft::kernels::cuda {

// How many adjacent elements of the access each thread would move at once, if always that many; otherwise 0. Storing
// bits needs 8, and loading them any.
int bit_lanes(const Program& program, int access, Device device);

// How many parts an Op::kPartialSum in this program should have, or 0 if it should have none.
int64_t partial_sum_count(const Program& program, Device device);

// Runs the programs as generated kernels. Programs that get the same kernel share launches.
std::unique_ptr<Executable> prepare_generated(const std::vector<Program>& programs, const Signature& signature);

}  // namespace weft::kernels::cuda
