#pragma once

#include <span>

#include "weft/kernels/schedule.h"

namespace weft::kernels::cpu {

// How the iteration space is cut into tiles that stay in the cache. A tile covers part of the innermost kept axis
// and part of the innermost swept one; its columns are whichever of the two is contiguous.
struct Tiling {
  Space space;
  int64_t kept_length, swept_length;
  // Tiles in each nest.
  int64_t chunks, swept_tiles;
  // The tasks that share one chunk's sweep. It depends on the sizes alone, so results do not depend on the threads.
  int64_t splits;
  // 1 where a short innermost axis would make tiny tiles. A tile then has all of that axis as its columns, part of the
  // next swept axis as its rows, and a single kept index.
  int whole_axes = 0;

  bool has_kept_rows() const { return space.swept_is_inner && whole_axes == 0; }
  bool has_kept_cols() const { return !space.swept_is_inner; }
  // The swept axes along which tiles follow each other.
  std::span<const Axis> tiled_axes() const { return std::span(space.swept).subspan(whole_axes); }
  const Axis& row_axis() const { return has_kept_rows() ? space.kept[0] : tiled_axes()[0]; }
  const Axis& col_axis() const { return has_kept_cols() ? space.kept[0] : space.swept[0]; }
  int64_t rows() const { return has_kept_rows() ? kept_length : swept_length; }
  int64_t cols() const { return has_kept_rows() ? swept_length : has_kept_cols() ? kept_length : space.swept[0].size; }
};

Tiling choose_tiling(const Program& program);

// Whether maps should take turns on strips of each tile.
bool gains_from_chains(const Program& program);

constexpr bool is_gamma(Op op) { return op == Op::kLgamma || op == Op::kPolygamma; }

}  // namespace weft::kernels::cpu
