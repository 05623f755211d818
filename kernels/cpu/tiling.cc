#include "weft/kernels/cpu/tiling.h"

#include <algorithm>
#include <utility>

#include "weft/core/settings.h"

namespace weft::kernels::cpu {
namespace {

// Chains and programs of a few nodes keep little in the cache, and larger tiles spread their fixed costs further.
constexpr int64_t kTileElements = 2048, kShortProgramTileElements = 4096;
constexpr size_t kShortProgram = 4;
// Sweeps down columns keep a whole tile of each value that they found for the columns, which would fill the L1 cache.
constexpr int64_t kColumnSweepTileElements = 512;
// Even a small tensor of gamma functions is worth sharing, which takes short tiles.
constexpr int64_t kGammaTileElements = 256;
// A row up to this long is one tile, so that several passes over it need not recompute anything.
constexpr int64_t kResidentRow = 8192;
// Rows of a tile that has a transposed input, so that each read of that input uses a whole cache line.
constexpr int64_t kTransposedRows = 16;
// For that, a reduction's tile may outgrow the L1 cache, up to this size.
constexpr int64_t kMostTransposedElements = 1 << 15;
// A tile of one row is read and written where it lies, however far apart the rows are.
constexpr int64_t kWorthATile = 512;
// Tensors of this many come from beyond the L2 cache, which makes chains worth their calls.
constexpr int64_t kUncachedElements = 1 << 18;
constexpr int64_t kWantedTasks = 64;
constexpr int64_t kLeastTilesPerTask = 4;

bool is_pointwise(const Program& program) { return !has_reduction(program) && !has_scatter(program); }

bool has_several_sweeps(const Program& program, const Space& space) {
  return !is_pointwise(program) && plan_passes(program, space).sweeps.size() > 1;
}

int64_t wanted_elements(const Program& program, const Space& space) {
  if (std::ranges::any_of(program.nodes, is_gamma, &Node::op)) return kGammaTileElements;
  if (!space.swept_is_inner && has_several_sweeps(program, space)) return kColumnSweepTileElements;
  return program.nodes.size() <= kShortProgram || gains_from_chains(program) ? kShortProgramTileElements
                                                                             : kTileElements;
}

// Tiles of about `elements`, over the innermost axis of each nest.
Tiling tiles_up_to(int64_t widest, int64_t elements, const Space& space, bool may_be_one_row) {
  const int64_t inner = (space.swept_is_inner ? space.swept : space.kept)[0].size;
  const int64_t outer = (space.swept_is_inner ? space.kept : space.swept)[0].size;
  const int64_t cols = std::clamp<int64_t>(inner, 1, widest);
  const int64_t rows =
      may_be_one_row && cols >= kWorthATile ? 1 : std::max<int64_t>(std::min(elements / cols, outer), 1);
  return {space, space.swept_is_inner ? rows : cols, space.swept_is_inner ? cols : rows};
}

Tiling pointwise_tiles(const Program& program) {
  Space space = flat_space(program);
  const int64_t elements = wanted_elements(program, space);
  int64_t widest = elements;
  if (space.swept.size() > 1) {
    // Keeping a short inner axis lets operands that repeat along the others be spread over the tile just once.
    const int crossing = transposed_axis(program, space);
    if (crossing > 0) std::swap(space.swept[1], space.swept[crossing]);
    if (crossing > 0) widest = elements / kTransposedRows;
    space.kept = {space.swept[0]};
    space.swept.erase(space.swept.begin());
    space.swept_is_inner = space.kept[0].size > widest / 2;
    if (space.swept_is_inner) std::swap(space.kept, space.swept);
  }
  return tiles_up_to(widest, elements, space, true);
}

Tiling reduction_tiles(const Program& program) {
  const Space space = reduction_space(program);
  const int64_t elements = wanted_elements(program, space);
  if (!space.swept_is_inner && has_scatter(program)) {
    // Threads can share a scatter only by its columns. How they do has no effect on the result.
    const int64_t share = ceil_div(space.kept[0].size, int64_t{get_num_threads()});
    if (share >= kWorthATile) return tiles_up_to(std::min(share, elements), elements, space, true);
  }
  if (!space.swept_is_inner) return tiles_up_to(elements, elements, space, false);

  const Axis &inner = space.swept[0], &outer = space.kept[0];
  const bool is_resident = inner.size <= kResidentRow && has_several_sweeps(program, space);
  Tiling tiling = tiles_up_to(is_resident ? kResidentRow : elements, elements, space, true);
  if (has_scatter(program)) return tiling;
  const auto is_transposed = [&](const Node& node) {
    return node.op == Op::kLoad && outer.strides[node.access] == 1 && inner.strides[node.access] > 1;
  };
  if (std::ranges::any_of(program.nodes, is_transposed)) {
    const int64_t rows = std::min({kTransposedRows, kMostTransposedElements / tiling.cols(), outer.size});
    tiling.kept_length = std::max(tiling.kept_length, rows);
  }
  if (space.swept.size() > 1 && inner.size < kWorthATile) {
    const int64_t rows = std::min(elements / tiling.cols(), space.swept[1].size);
    if (rows > 2 * tiling.rows()) return {.space = space, .kept_length = 1, .swept_length = rows, .whole_axes = 1};
  }
  return tiling;
}

int64_t tile_count(std::span<const Axis> axes, int64_t length) {
  int64_t count = ceil_div(axes[0].size, length);
  for (const Axis& axis : axes.subspan(1)) count *= axis.size;
  return count;
}

}  // namespace

// A reduction's later passes find their tile in the cache.
bool gains_from_chains(const Program& program) {
  return is_pointwise(program) && program.sizes.product() >= kUncachedElements;
}

Tiling choose_tiling(const Program& program) {
  Tiling tiling = is_pointwise(program) ? pointwise_tiles(program) : reduction_tiles(program);
  tiling.chunks = tile_count(tiling.space.kept, tiling.kept_length);
  tiling.swept_tiles = tile_count(tiling.tiled_axes(), tiling.swept_length);
  const int64_t most_splits = has_scatter(program) ? 1 : std::max<int64_t>(tiling.swept_tiles / kLeastTilesPerTask, 1);
  tiling.splits = std::min(ceil_div(kWantedTasks, tiling.chunks), most_splits);
  return tiling;
}

}  // namespace weft::kernels::cpu
