#include "weft/kernels/cpu/tile_plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "weft/kernels/cpu/chains.h"
#include "weft/kernels/expr.h"

namespace weft::kernels::cpu {
namespace {

constexpr int64_t kWorthACallPerRow = 128;
// In simple operations.
constexpr int64_t kLibraryCost = 8, kGammaCost = 100;

class Planner {
 public:
  explicit Planner(const Program& program)
      : program_(program),
        plan_{.tiling = choose_tiling(program)},
        space_(plan_.tiling.space),
        passes_(plan_passes(program, space_)),
        is_kept_(varies_along(program, space_.kept, true)),
        along_rows_(varies_along(program, plan_.tiling.row_axis(), plan_.tiling.has_kept_rows())),
        along_cols_(varies_along(program, plan_.tiling.col_axis(), plan_.tiling.has_kept_cols())),
        kept_extent_((plan_.tiling.has_kept_rows() ? kRows : 0) | (plan_.tiling.has_kept_cols() ? kCols : 0)),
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
    if (gains_from_chains(program_)) chain_maps(plan_, program_.sizes.product());
    place_values();
    return std::move(plan_);
  }

 private:
  Sweep& sweep() { return plan_.rounds.back().back(); }

  void begin_sweep() {
    if (plan_.rounds.empty() || is_shared_) plan_.rounds.emplace_back();
    plan_.rounds.back().emplace_back();
    std::erase_if(known_, [&](const auto& entry) {
      const auto [node, extent] = entry.first;
      return passes_.is_swept[node] || is_spread_per_tile(node, extent) || (is_shared_ && is_kept_[node]);
    });
  }

  // A tile's rows lie end to end, so a value that is spread along them cannot serve a narrower last tile.
  bool is_spread_per_tile(int node, Extent extent) const {
    const Tiling& tiling = plan_.tiling;
    const bool narrows = tiling.has_kept_rows() && tiling.rows() > 1 && tiling.col_axis().size > tiling.cols();
    return narrows && extent == kWholeTile && along_rows_[node];
  }

  Steps& steps_for(int node) {
    if (!passes_.is_swept[node] && !is_kept_[node]) return plan_.once;
    return passes_.is_swept[node] || is_resident_ ? sweep().each_tile : sweep().before;
  }

  Extent extent_of(int node) const { return (along_rows_[node] ? kRows : 0) | (along_cols_[node] ? kCols : 0); }

  int emit(Steps& steps, Step step) {
    step.out = plan_.value_count++;
    steps.push_back(step);
    return step.out;
  }

  void attach(Step& step, int access) const {
    step.access = access;
    step.operand = program_.accesses[access].operand;
    step.granule = program_.accesses[access].granule;
    step.row_stride = plan_.tiling.row_axis().strides[access];
    step.col_stride = plan_.tiling.col_axis().strides[access];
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
    Steps& steps = is_spread_per_tile(node, extent) ? sweep().each_tile : steps_for(node);
    if (step.run != run_require) return known_[{node, extent}] = emit(steps, step);
    // What passes a check is its own result.
    steps.push_back(step);
    return known_[{node, extent}] = step.in[0];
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
                                 .extent = kept_extent_,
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
    const bool is_loaded = node.op == Op::kLoad || node.op == Op::kGather || node.op == Op::kRequire;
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
  const std::vector<bool> is_kept_, along_rows_, along_cols_;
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
