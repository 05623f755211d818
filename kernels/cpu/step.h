#pragma once

#include <array>
#include <utility>
#include <vector>

#include "weft/core/primitive.h"
#include "weft/kernels/cpu/loops.h"

namespace weft::kernels::cpu {

// The directions of a tile along which a value changes. It is stored densely over just those.
using Extent = uint8_t;
inline constexpr Extent kRows = 1, kCols = 2, kWholeTile = kRows | kCols;

// The part of a tile that a chain of maps takes at a time.
inline constexpr int64_t kStripElements = 256;

// One thread's state while it works on a tile.
struct Frame {
  int64_t rows_of(Extent extent) const { return (extent & kRows) != 0 ? rows : 1; }
  int64_t cols_of(Extent extent) const { return (extent & kCols) != 0 ? cols : 1; }
  int64_t count_of(Extent extent) const { return rows_of(extent) * cols_of(extent); }

  const Launch& launch;
  // Where each value is now: in `scratch`, or in an operand. Entry -1 is null, for arguments that a step lacks.
  void** values;
  // Each access at the tile's first element.
  int64_t* offsets;
  std::byte* scratch;
  int64_t rows, cols;
  // The tile's place, for sharing totals between threads.
  int64_t chunk = 0, split = 0;
};

// One operation on a tile. Each `run` function uses the fields that its comment names.
struct Step {
  static constexpr int kNone = -1;

  void (*run)(const Step&, Frame&);
  DType dtype;
  Extent extent;
  int out = kNone;
  std::array<int, 3> in = {kNone, kNone, kNone};
  // The place of `out` in the frame's scratch memory.
  size_t scratch = 0;

  // The memory that the step reads or writes.
  int operand = kNone, access = kNone;
  int64_t row_stride = 0, col_stride = 0, granule = 0;
  Extent in_extent = kWholeTile;
  // For run_map_by_row: the bytes of each argument's elements, and the directions in which it changes.
  int in_bytes = 0;
  std::array<Extent, 2> in_extents = {};
  // For run_chain: how many of the following steps it runs. For those: the bytes by which each value moves on per
  // element, and whether `out` dies within the chain, so that it needs memory for only one strip.
  int links = 0;
  int out_advance = 0;
  std::array<int, 3> in_advances = {};
  bool is_one_strip = false;
  // For run_chain: the values to prefetch, each with its bytes per element.
  std::vector<std::pair<int, int>> prefetched = {};

  MapLoop map = nullptr;
  MoveLoop move = nullptr;
  PickLoop pick = nullptr;
  FoldLoop fold = nullptr;
  IndexLoop index = nullptr;

  Scalar value = {};
  const char* op_name = nullptr;
  const char* message = nullptr;
  // Totals in the workspace: their first byte, the bytes of each set, and the sets per chunk.
  size_t shared = 0, shared_bytes = 0;
  int64_t splits = 0;
};

// out = value, over the extent.
void run_fill(const Step& step, Frame& frame);
// out = the launch's scalar number `value`.
void run_scalar(const Step& step, Frame& frame);
// out = the access itself.
void run_index(const Step& step, Frame& frame);
// out = the operand's elements, in place if they are dense.
void run_load(const Step& step, Frame& frame);
// out = in[0], repeated from in_extent to extent.
void run_spread(const Step& step, Frame& frame);
// out = map(in), written straight to the operand if there is one and it is dense.
void run_map(const Step& step, Frame& frame);
// The same for two arguments of which one has a single value per row, so that neither need be spread.
void run_map_by_row(const Step& step, Frame& frame);
// Runs the next `links` steps, which are maps, a strip at a time.
void run_chain(const Step& step, Frame& frame);
// Throws `message` unless all of in[1] hold. in[0] has the values to report, and in[2] the limit.
void run_require(const Step& step, Frame& frame);
// The operand's elements = in[0].
void run_store(const Step& step, Frame& frame);
// out = the operand's elements at positions in[0], whose extent is in_extent; in place if they are one dense run.
void run_gather(const Step& step, Frame& frame);
// Moves in[0] to the operand's elements at positions in[1], whose extent is in_extent.
void run_scatter(const Step& step, Frame& frame);
// Folds in[0] into the totals in[1], which have the extent.
void run_fold(const Step& step, Frame& frame);
// Copies the totals in[0] to this split's place in the workspace.
void run_share(const Step& step, Frame& frame);
// Folds every split's shared totals into in[0].
void run_merge(const Step& step, Frame& frame);

}  // namespace weft::kernels::cpu
