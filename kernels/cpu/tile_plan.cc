#include "weft/kernels/cpu/tile_plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "weft/kernels/cpu/chains.h"
#include "weft/kernels/expr.h"

namespace weft::kernels::cpu {
namespace {

// Chains and programs of a few nodes keep little in the cache, and larger tiles spread their fixed costs further.
constexpr int64_t kTileElements = 2048, kShortProgramTileElements = 4096;
constexpr size_t kShortProgram = 4;
// Sweeps down columns keep a whole tile of each value that they found for the columns, which would fill the L1 cache.
constexpr int64_t kColumnSweepTileElements = 512;
// A row up to this long is one tile, so that several passes over it need not recompute anything.
constexpr int64_t kResidentRow = 8192;
// Rows of a tile that has a transposed input, so that each read of that input uses a whole cache line.
constexpr int64_t kTransposedRows = 16;
constexpr int64_t kWorthACallPerRow = 128;
// A tile of one row is read and written where it lies, however far apart the rows are.
constexpr int64_t kWorthATile = 512;
// Tensors of this many come from beyond the L2 cache, which makes chains worth their calls.
constexpr int64_t kUncachedElements = 1 << 18;
constexpr int64_t kWantedTasks = 64;
constexpr int64_t kLeastTilesPerTask = 4;
// In simple operations. Even a small tensor of gamma functions is worth sharing, which takes short tiles.
constexpr int64_t kLibraryCost = 8, kGammaCost = 100, kGammaTileElements = 256;

bool is_gamma(Op op) { return op == Op::kLgamma || op == Op::kPolygamma; }

bool is_pointwise_program(const Program& program) { return !has_reduction(program) && !has_scatter(program); }

// A reduction's later passes find their tile in the cache.
bool gains_from_chains(const Program& program) {
  return is_pointwise_program(program) && program.sizes.product() >= kUncachedElements;
}

int64_t tile_count(const Axes& axes, int64_t length) {
  int64_t count = ceil_div(axes[0].size, length);
  for (size_t axis = 1; axis < axes.size(); ++axis) count *= axes[axis].size;
  return count;
}

Tiling choose_tiling(const Program& program) {
  const bool is_pointwise = is_pointwise_program(program);
  Space space = is_pointwise ? flat_space(program) : reduction_space(program);
  const bool resweeps_columns = !is_pointwise && !space.swept_is_inner && plan_passes(program, space).sweeps.size() > 1;
  const int64_t elements = std::ranges::any_of(program.nodes, is_gamma, &Node::op) ? kGammaTileElements
                           : resweeps_columns                                      ? kColumnSweepTileElements
                           : program.nodes.size() <= kShortProgram || gains_from_chains(program)
                               ? kShortProgramTileElements
                               : kTileElements;
  int64_t widest = elements;
  if (is_pointwise && space.swept.size() > 1) {
    // Keeping a short inner axis lets operands that repeat along the others be spread over the tile just once.
    const int crossing = transposed_axis(program, space);
    if (crossing > 0) std::swap(space.swept[1], space.swept[crossing]);
    if (crossing > 0) widest = elements / kTransposedRows;
    space.kept = {space.swept[0]};
    space.swept.erase(space.swept.begin());
    space.swept_is_inner = space.kept[0].size > widest / 2;
    if (space.swept_is_inner) std::swap(space.kept, space.swept);
  }
  const int64_t inner = (space.swept_is_inner ? space.swept : space.kept)[0].size;
  const int64_t outer = (space.swept_is_inner ? space.kept : space.swept)[0].size;
  if (space.swept_is_inner && inner <= kResidentRow && plan_passes(program, space).sweeps.size() > 1)
    widest = kResidentRow;
  const int64_t cols = std::clamp<int64_t>(inner, 1, widest);
  const bool is_one_row = cols >= kWorthATile && (is_pointwise || space.swept_is_inner);
  const int64_t rows = is_one_row ? 1 : std::max<int64_t>(std::min(elements / cols, outer), 1);

  Tiling tiling{space, space.swept_is_inner ? rows : cols, space.swept_is_inner ? cols : rows};
  tiling.chunks = tile_count(space.kept, tiling.kept_length);
  tiling.swept_tiles = tile_count(space.swept, tiling.swept_length);
  const int64_t most_splits = has_scatter(program) ? 1 : std::max<int64_t>(tiling.swept_tiles / kLeastTilesPerTask, 1);
  tiling.splits = std::min(ceil_div(kWantedTasks, tiling.chunks), most_splits);
  return tiling;
}

class Planner {
 public:
  explicit Planner(const Program& program)
      : program_(program),
        plan_{.tiling = choose_tiling(program)},
        space_(plan_.tiling.space),
        passes_(plan_passes(program, space_)),
        is_kept_(varies_along(program, space_.kept, true)),
        along_kept_(varies_along(program, space_.kept[0], true)),
        along_swept_(varies_along(program, space_.swept[0], false)),
        kept_extent_(space_.swept_is_inner ? kRows : kCols),
        is_resident_(plan_.tiling.swept_tiles == 1),
        is_shared_(plan_.tiling.splits > 1 && has_reduction(program)) {}

  TilePlan plan() && {
    for (const Access& access : program_.accesses) plan_.origins.push_back(access.offset);
    for (size_t pass = 0; pass < passes_.sweeps.size(); ++pass) {
      if (pass == 0 || !is_resident_) begin_sweep();
      for (const int root : passes_.sweeps[pass]) is_write(program_.nodes[root].op) ? write(root) : fold(root);
    }
    if (!passes_.kept_writes.empty()) {
      if (!is_resident_) begin_sweep();
      for (const int root : passes_.kept_writes) write(root);
    }
    if (gains_from_chains(program_)) chain_maps(plan_);
    place_values();
    return std::move(plan_);
  }

 private:
  Sweep& sweep() { return plan_.rounds.back().back(); }

  void begin_sweep() {
    if (plan_.rounds.empty() || is_shared_) plan_.rounds.emplace_back();
    plan_.rounds.back().emplace_back();
    std::erase_if(known_, [&](const auto& entry) {
      const int node = entry.first.first;
      return passes_.is_swept[node] || (is_shared_ && is_kept_[node]);
    });
  }

  Steps& steps_for(int node) {
    if (!passes_.is_swept[node] && !is_kept_[node]) return plan_.once;
    return passes_.is_swept[node] || is_resident_ ? sweep().each_tile : sweep().before;
  }

  Extent extent_of(int node) const {
    return (along_kept_[node] ? kept_extent_ : 0) | (along_swept_[node] ? kWholeTile ^ kept_extent_ : 0);
  }

  int emit(Steps& steps, Step step) {
    step.out = plan_.value_count++;
    steps.push_back(step);
    return step.out;
  }

  void attach(Step& step, int access) const {
    step.access = access;
    step.operand = program_.accesses[access].operand;
    step.granule = program_.accesses[access].granule;
    step.row_stride = (space_.swept_is_inner ? space_.kept : space_.swept)[0].strides[access];
    step.col_stride = (space_.swept_is_inner ? space_.swept : space_.kept)[0].strides[access];
  }

  // The value that holds `node` over `extent`.
  int value_of(int node, Extent extent) {
    if (const auto found = known_.find({node, extent}); found != known_.end()) return found->second;
    const DType dtype = program_.nodes[node].dtype;
    const Tiling& tiling = plan_.tiling;
    // Spreading a value along a direction of length 1 would only copy it.
    const Extent spanned = (tiling.rows() > 1 ? kRows : 0) | (tiling.cols() > 1 ? kCols : 0);
    if (extent != extent_of(node) && ((extent ^ extent_of(node)) & spanned) == 0)
      return value_of(node, extent_of(node));
    Step step{
        .run = run_spread, .dtype = dtype, .extent = extent, .in_extent = extent_of(node), .move = move_loop(dtype)};
    if (extent == extent_of(node) || program_.nodes[node].op <= Op::kScalar) {
      define(step, node);
    } else {
      step.in[0] = value_of(node, extent_of(node));
    }
    // A tile's rows lie end to end, so one that is spread along them cannot serve a narrower last tile.
    const bool narrows = space_.swept_is_inner && tiling.rows() > 1 && space_.swept[0].size > tiling.cols();
    const bool is_per_tile = narrows && extent == kWholeTile && along_kept_[node];
    return known_[{node, extent}] = emit(is_per_tile ? sweep().each_tile : steps_for(node), step);
  }

  void define(Step& step, int number) {
    const Node& node = program_.nodes[number];
    if (node.access != Node::kNone) attach(step, node.access);
    step.value = node.value;
    switch (node.op) {
      case Op::kLiteral:
      case Op::kConstant: step.run = run_fill; return;
      case Op::kScalar: step.run = run_scalar; return;
      case Op::kLoad: step.run = run_load; return;
      case Op::kIndex:
        step.run = run_index;
        step.index = index_loop(node.dtype);
        return;
      case Op::kGather:
        step.run = run_gather;
        step.pick = pick_loop(node.op, node.dtype);
        step.in_extent = extent_of(node.args[0]);
        step.in[0] = value_of(node.args[0], step.in_extent);
        return;
      default: break;
    }
    step.run = run_map;
    if (is_reduction(node.op)) {
      step.in[0] = is_shared_ ? merged_totals(number) : totals_.at(number);
      step.map = cast_loop(node.dtype, total_type(node.op, node.dtype));
      return;
    }
    const DType argument = program_.nodes[node.args[node.op == Op::kWhere ? 1 : 0]].dtype;
    plan_.cost += is_gamma(node.op) ? kGammaCost : is_library_op(node.op) ? kLibraryCost : 1;
    if (define_by_row(step, node, argument)) return;
    for (int i = 0; i < 3 && node.args[i] != Node::kNone; ++i) step.in[i] = value_of(node.args[i], step.extent);
    if (node.op == Op::kRequire) {
      step.run = run_require;
      step.op_name = node.op_name;
      step.message = node.message;
    } else if (node.op == Op::kCast) {
      step.map = cast_loop(node.dtype, argument);
    } else {
      step.map = is_library_op(node.op) ? library_loop(node.op, argument) : scalar_loop(node.op, argument);
    }
  }

  bool define_by_row(Step& step, const Node& node, DType argument) {
    const bool has_long_rows = plan_.tiling.cols() >= kWorthACallPerRow || plan_.tiling.rows() == 1;
    if (node.args[1] == Node::kNone || (step.extent & kCols) == 0 || !has_long_rows) return false;
    const std::array extents = {extent_of(node.args[0]), extent_of(node.args[1])};
    if ((extents[0] & extents[1] & kCols) != 0) return false;
    step.map = scalar_loop(node.op, argument, (extents[0] & kCols) != 0 ? 1 : 0);
    if (step.map == nullptr) return false;
    step.run = run_map_by_row;
    step.in_bytes = itemsize(argument);
    step.in_extents = extents;
    for (int i = 0; i < 2; ++i) step.in[i] = value_of(node.args[i], extents[i]);
    return true;
  }

  int fresh_totals(int number) {
    const Node& node = program_.nodes[number];
    const DType dtype = total_type(node.op, node.dtype);
    return emit(steps_for(number), {.run = run_fill,
                                    .dtype = dtype,
                                    .extent = kept_extent_,
                                    .move = move_loop(dtype),
                                    .value = identity_of(node.op, dtype)});
  }

  int merged_totals(int number) {
    Step step = shares_.at(number);
    step.run = run_merge;
    step.in[0] = fresh_totals(number);
    step.fold = fold_loop(program_.nodes[number].op, step.dtype, false);
    sweep().before.push_back(step);
    return step.in[0];
  }

  void fold(int number) {
    const Node& node = program_.nodes[number];
    const int values = value_of(node.args[0], kWholeTile), totals = totals_[number] = fresh_totals(number);
    sweep().each_tile.push_back({.run = run_fold,
                                 .in = {values, totals, Step::kNone},
                                 .fold = fold_loop(node.op, node.dtype, space_.swept_is_inner)});
    ++plan_.cost;
    if (!is_shared_) return;
    const DType dtype = total_type(node.op, node.dtype);
    const Step share{.run = run_share,
                     .dtype = dtype,
                     .extent = kept_extent_,
                     .in = {totals, Step::kNone, Step::kNone},
                     .shared = plan_.workspace_bytes,
                     .shared_bytes = padded_bytes(kept_extent_, dtype),
                     .splits = plan_.tiling.splits};
    plan_.workspace_bytes += share.shared_bytes * plan_.tiling.chunks * plan_.tiling.splits;
    sweep().after.push_back(shares_[number] = share);
  }

  // A loaded value may be read where it lies, so one that another write could change is copied first.
  int stored_value(int write) {
    const int source = program_.nodes[write].args[0];
    const Extent extent = passes_.is_swept[write] ? kWholeTile : kept_extent_;
    const int value = value_of(source, extent);
    const Node& node = program_.nodes[source];
    const bool is_loaded = node.op == Op::kLoad || node.op == Op::kGather;
    if (!is_loaded || std::ranges::count_if(program_.nodes, is_write, &Node::op) == 1) return value;
    if (copies_.contains(write)) return copies_[write];
    return copies_[write] = emit(passes_.is_swept[write] || is_resident_ ? sweep().each_tile : sweep().before,
                                 {.run = run_spread,
                                  .dtype = node.dtype,
                                  .extent = extent,
                                  .in = {value, Step::kNone, Step::kNone},
                                  .in_extent = extent,
                                  .move = move_loop(node.dtype)});
  }

  void write(int number) {
    const Node& node = program_.nodes[number];
    const bool is_swept = passes_.is_swept[number];
    // An output may also be an input, so every write's value is computed before the first write.
    for (const int other : is_swept ? passes_.sweeps.back() : passes_.kept_writes) {
      if (is_write(program_.nodes[other].op)) stored_value(other);
    }
    Step step{.run = run_store, .dtype = node.dtype, .extent = is_swept ? kWholeTile : kept_extent_};
    step.in[0] = stored_value(number);
    step.move = move_loop(node.dtype);
    attach(step, node.access);
    ++plan_.cost;
    if (is_scatter(node.op)) {
      step.run = run_scatter;
      step.pick = pick_loop(node.op, node.dtype);
      step.in_extent = extent_of(node.args[1]);
      step.in[1] = value_of(node.args[1], step.in_extent);
    }
    Steps& steps = is_swept || is_resident_ ? sweep().each_tile : sweep().before;
    const bool is_only_write = is_swept && node.op == Op::kStore && passes_.sweeps.back().size() == 1;
    if (is_only_write && !steps.empty() && steps.back().map != nullptr && steps.back().out == step.in[0]) {
      attach(steps.back(), node.access);
    }
    steps.push_back(step);
  }

  size_t padded_bytes(Extent extent, DType dtype) const {
    const int64_t count =
        ((extent & kRows) != 0 ? plan_.tiling.rows() : 1) * ((extent & kCols) != 0 ? plan_.tiling.cols() : 1);
    return ceil_div(count * itemsize(dtype), 64) * 64;
  }

  // Gives each value scratch memory. Those within a tile reuse it after their last use, to stay in the L1 cache.
  void place(Steps& steps, bool reuse) {
    std::map<int, const Step*> last_use, producer;
    for (const Step& step : steps) {
      for (const int in : step.in) last_use[in] = &step;
    }
    // A chain's later strips would overwrite a whole tile that shared a place with one strip.
    using Need = std::pair<size_t, bool>;
    const auto need = [&](const Step& step) {
      return Need(step.is_one_strip ? kStripElements * itemsize(step.dtype) : padded_bytes(step.extent, step.dtype),
                  step.is_one_strip);
    };
    std::multimap<Need, size_t> vacant;
    for (Step& step : steps) {
      if (step.out != Step::kNone) {
        const auto place = vacant.extract(need(step));
        step.scratch =
            place ? place.mapped() : std::exchange(plan_.scratch_bytes, plan_.scratch_bytes + need(step).first);
        if (reuse) producer[step.out] = &step;
      }
      for (const int in : step.in) {
        if (last_use[in] != &step) continue;
        if (const auto dead = producer.extract(in)) {
          vacant.emplace(need(*dead.mapped()), dead.mapped()->scratch);
        }
      }
    }
  }

  void place_values() {
    place(plan_.once, false);
    for (std::vector<Sweep>& round : plan_.rounds) {
      for (Sweep& sweep : round) {
        place(sweep.before, false);
        place(sweep.each_tile, true);
      }
    }
  }

  const Program& program_;
  TilePlan plan_;
  const Space& space_;
  const Passes passes_;
  const std::vector<bool> is_kept_, along_kept_, along_swept_;
  const Extent kept_extent_;
  // Whether a sweep is one tile, so that all passes can share their values.
  const bool is_resident_;
  // Whether tasks combine their totals through the workspace.
  const bool is_shared_;

  std::map<std::pair<int, Extent>, int> known_;
  std::map<int, int> totals_, copies_;
  std::map<int, Step> shares_;
};

}  // namespace

TilePlan plan_tiles(const Program& program) { return Planner(split_compound_reductions(program)).plan(); }

}  // namespace weft::kernels::cpu
