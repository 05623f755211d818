#pragma once

#include <cstdint>
#include <vector>

#include "weft/compile/task.h"

namespace weft::compiler {

// A temporary or a workspace.
struct Block {
  int64_t bytes;
  // The steps that use it, in order.
  std::vector<int> users;
  int64_t offset = 0;
};

// Gives each block an offset, sharing memory between those that are never in use at once, and returns the size of
// the whole. If steps run in parallel, it may add dependencies to allow that. It also drops implied dependencies.
int64_t place_blocks(std::vector<Block>& blocks, Dependencies& dependencies, bool runs_in_parallel);

}  // namespace weft::compiler
