#include <algorithm>
#include <bit>
#include <utility>

#include "weft/compile/combine.h"
#include "weft/compile/passes.h"
#include "weft/kernels/cuda/generated.h"
#include "weft/kernels/expr.h"
#include "weft/kernels/schedule.h"

namespace weft::compiler::cuda {
namespace {

using kernels::Access;
using kernels::Node;
using kernels::Op;
using kernels::Program;

// How many tasks apart the two may be, and the sums that a thread has registers for.
constexpr int kReach = 8, kMostSums = 3;

// The dimension of the results, if there is one, and the program's only large work is float32 sums over the others.
std::optional<int> summed_columns(const Task& task) {
  if (task.programs.size() != 1) return std::nullopt;
  const Program& program = task.programs[0];
  const DimMask kept = all_dims(program.sizes.size()) & ~program.reduced;
  if (!has_reduction(program) || count_checks(program) > 0 || !std::has_single_bit(kept)) return std::nullopt;
  const kernels::Passes passes = plan_passes(program, reduction_space(program));
  const auto is_sum = [&](int root) {
    return program.nodes[root].op == Op::kSum && program.nodes[root].dtype == kFloat32;
  };
  if (passes.sweeps.size() > 1 || !std::ranges::all_of(passes.sweeps[0], is_sum)) return std::nullopt;
  return std::countr_zero(kept);
}

Access partial_sums_in(int slot, const Program& sums, int columns) {
  return {slot, kFloat32, kMaxAlignment, Shape::filled(sums.sizes.size(), 0).with(columns, 1), 0, sums.sizes[columns]};
}

// The first half of the sums: each one's terms go to partial sums, in slots from `slot` on.
Program terms_of(Program sums, int columns, int slot, int64_t parts) {
  for (Node& node : sums.nodes) {
    if (is_write(node.op)) node = {Op::kLiteral, node.dtype};
    if (node.op != Op::kSum) continue;
    node.op = Op::kPartialSum;
    node.value = parts;
    node.access = add_access(sums, partial_sums_in(slot++, sums, columns));
  }
  sums.reduced = 0;
  return without_dead_code(sums);
}

// The second half, which adds up the partial sums.
Program totals_of(const Program& sums, int columns, int slot, int64_t parts) {
  const int rows = std::countr_zero(sums.reduced);
  Program totals{sums.name, Shape::filled(sums.sizes.size(), 1).with(rows, parts).with(columns, sums.sizes[columns]),
                 sums.reduced, sums.accesses};
  std::vector<int> copies;
  for (const Node& original : sums.nodes) {
    Node node = with_copied_args(original, copies);
    if (node.op == Op::kSum) {
      Access access = partial_sums_in(slot++, sums, columns);
      access.strides[rows] = std::exchange(access.granule, 0);
      node.args[0] = append(totals, {.op = Op::kLoad, .dtype = kFloat32, .access = add_access(totals, access)}).node();
    }
    copies.push_back(append(totals, node).node());
  }
  return without_dead_code(totals);
}

// Whether task `sums` may read its terms when task `rows` runs, and finish no sooner than that.
bool may_meet(const Work& work, int rows, int sums) {
  const Effects effects = effects_of(work.tasks[sums], work);
  const auto share = [](const std::set<int>& a, const std::set<int>& b) {
    return std::ranges::any_of(a, [&](int slot) { return b.contains(slot); });
  };
  for (int between = std::min(rows, sums) + 1; between <= std::max(rows, sums - 1); ++between) {
    const Effects other = effects_of(work.tasks[between], work);
    const bool needs_result = share(other.reads, effects.writes) || share(other.writes, effects.writes);
    if (share(other.writes, effects.reads) || (sums < rows && needs_result)) return false;
  }
  return true;
}

// The program `rows` making those partial sums too, if it has all their terms at hand.
std::optional<Program> with_terms(const Program& rows, const Program& terms) {
  std::optional<Program> merged = merge_at_any_access(rows, terms).program;
  const auto added = std::ranges::count(terms.nodes, Op::kPartialSum, &Node::op);
  if (!merged || merged->accesses.size() > rows.accesses.size() + added ||
      std::ranges::count(merged->nodes, Op::kPartialSum, &Node::op) > kMostSums)
    return std::nullopt;
  for (const Node& node : merged->nodes) {
    for (int dim = 0; node.op == Op::kPartialSum && dim < merged->sizes.size(); ++dim) {
      if ((merged->accesses[node.access].strides[dim] != 0) != has_dim(merged->reduced, dim)) return std::nullopt;
    }
  }
  return merged;
}

// Returns whether it did.
bool take_over(Work& work, int rows, int sums, int64_t parts) {
  Task &taker = work.tasks[rows], &giver = work.tasks[sums];
  const std::optional<int> columns = summed_columns(giver);
  if (!columns || !may_meet(work, rows, sums)) return false;
  const Program whole = giver.programs[0];
  const int first_slot = static_cast<int>(work.slots.size());
  const Program terms = terms_of(whole, *columns, first_slot, parts);
  std::optional<Program> merged = with_terms(taker.programs[0], terms);
  if (!merged) return false;
  for (const Node& node : terms.nodes) {
    if (node.op == Op::kPartialSum) work.add_temporary(parts * whole.sizes[*columns] * itemsize(kFloat32));
  }
  taker.programs[0] = *std::move(merged);
  taker.ops.emplace_back("partial_sums");
  giver.programs[0] = totals_of(whole, *columns, first_slot, parts);
  return true;
}

}  // namespace

void sum_columns_with_rows(Work& work) {
  const int count = static_cast<int>(work.tasks.size());
  for (int rows = 0; rows < count; ++rows) {
    const std::vector<Program>& programs = work.tasks[rows].programs;
    if (programs.size() != 1 || programs[0].sizes.product() <= kCachedElements) continue;
    const int64_t parts = kernels::cuda::partial_sum_count(programs[0], work.device);
    for (int sums = std::min(rows + kReach, count - 1); parts > 0 && sums >= std::max(rows - kReach, 0); --sums) {
      if (sums == rows || !take_over(work, rows, sums, parts) || sums > rows) continue;
      std::rotate(work.tasks.begin() + sums, work.tasks.begin() + sums + 1, work.tasks.begin() + rows + 1);
      --rows;
    }
  }
}

}  // namespace weft::compiler::cuda
