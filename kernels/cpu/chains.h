#pragma once

#include "weft/kernels/cpu/tile_plan.h"

namespace weft::kernels::cpu {

// Puts a run_chain step before each run of maps on a whole tile. The plan is pointwise, so it has one sweep, and
// its values have no places yet.
//
// One map after another would read a tile from memory, then compute, then write, with memory idle in between. On
// short strips, the processor reaches the next strip's loads while it still works on this one.
void chain_maps(TilePlan& plan, int64_t elements);

}  // namespace weft::kernels::cpu
