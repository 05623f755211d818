#pragma once

#include <vector>

#include "weft/kernels/cpu/step.h"
#include "weft/kernels/schedule.h"

namespace weft::kernels::cpu {

// How the iteration space is cut into tiles that stay in the L1 cache. A tile covers part of the innermost kept axis
// and part of the innermost swept one; its columns are whichever of the two is contiguous.
struct Tiling {
  Space space;
  int64_t kept_length, swept_length;
  // Tiles in each nest.
  int64_t chunks, swept_tiles;
  // The tasks that share one chunk's sweep. It depends on the sizes alone, so results do not depend on the threads.
  int64_t splits;

  int64_t rows() const { return space.swept_is_inner ? kept_length : swept_length; }
  int64_t cols() const { return space.swept_is_inner ? swept_length : kept_length; }
};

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
