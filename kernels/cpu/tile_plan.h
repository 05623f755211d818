#pragma once

#include <vector>

#include "weft/kernels/cpu/step.h"
#include "weft/kernels/cpu/tiling.h"

namespace weft::kernels::cpu {

using Steps = std::vector<Step>;

struct Sweep {
  Steps before, each_tile, after;
};

// A program as steps on tiles.
struct TilePlan {
  Tiling tiling;
  // Each access's offset at the origin.
  std::vector<int64_t> origins;
  // Values that are the same everywhere.
  Steps once;
  // All tasks finish one round before any starts the next. There are several only if sweeps are split.
  std::vector<std::vector<Sweep>> rounds;
  int value_count = 0;
  size_t scratch_bytes = 0, workspace_bytes = 0;
  // Simple operations per element.
  int64_t cost = 0;
};

TilePlan plan_tiles(const Program& program);

}  // namespace weft::kernels::cpu
