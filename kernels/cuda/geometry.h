#pragma once

#include "weft/kernels/schedule.h"

namespace weft::kernels::cuda {

// A split reduction needs one counter for each group of blocks.
inline constexpr int64_t kArrivalCounters = 1 << 16;
// Bounds the rounding error of the sum that one thread makes in sequence.
inline constexpr int64_t kMostSteps = 256;

// How a program's iteration space is dealt out. A block has kept_threads x swept_threads threads. Each thread has
// `lanes` neighbouring elements of the inner axis, at `slots` places in the swept nest.
struct Geometry {
  Space space;
  int lanes = 1, slots = 1;
  int kept_threads = 1, swept_threads = 1;
  // Whether the inner axis may end within a thread's lanes.
  bool is_ragged = false;
  // Whether a thread's slots are neighbours too, as they are in a transpose.
  bool has_adjacent_slots = false;
  // Whether one step covers a block's whole sweep, so that values stay in registers between passes.
  bool is_resident = true;
  bool needs_wide_indices = false;
  // The sizes of the two nests, counting a thread's lanes as one.
  int64_t kept_count = 1, swept_count = 1;
  // The blocks that share one sweep.
  int64_t splits = 1;
  // If not 0, this many must fit, so that all blocks run at once and move through memory together.
  int blocks_per_multiprocessor = 0;
  // If not 0, only this many rows get threads, which then loop over the rest. See Op::kPartialSum.
  int64_t parts = 0;

  int threads() const { return kept_threads * swept_threads; }
  int64_t kept_blocks() const { return ceil_div(parts > 0 ? parts : kept_count, kept_threads); }
  int64_t blocks() const { return kept_blocks() * splits; }
  const Axis& inner_axis() const { return (space.swept_is_inner ? space.swept : space.kept)[0]; }
};

struct Target {
  int multiprocessors;
  bool deterministic = false;
  // Whether the program shares a launch with others. Sizes then change the kernel as little as possible.
  bool is_batched = false;
  // Whether different operands are known not to share memory.
  bool knows_aliasing = false;
};

Geometry choose_geometry(const Program& program, const Target& target);
// For the kernel that follows a split reduction, and only writes. It has as many lanes as the kernel before it.
Geometry choose_writing_geometry(const Program& program, const Passes& passes, int lanes, const Target& target);

// Whether `count` elements along `axis` of the space can always be moved as one aligned unit.
bool is_packed(const Program& program, const Space& space, int access, const Axis& axis, int count);

}  // namespace weft::kernels::cuda
