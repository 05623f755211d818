#include "weft/kernels/cuda/geometry.h"

#include <algorithm>
#include <bit>

#include "weft/core/primitive.h"

namespace weft::kernels::cuda {
namespace {

constexpr int kBlockThreads = 256;
constexpr int kWarp = 32;
constexpr int64_t kThreadsPerMultiprocessor = 2048;
// The 32-bit registers that a resident row may fill with loaded values: per thread, and per block.
constexpr int64_t kThreadRegisters = 32, kBlockRegisters = 32768;
// Those that a sweep down columns may keep, which leaves half of a thread's 128 for the values in flight.
constexpr int64_t kColumnRegisters = 64;
// Several tensors of this size stay in the L2 cache together.
constexpr int64_t kCachedBytes = 12 << 20;

int power_of_two(int64_t wanted, int64_t least, int64_t most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::clamp(wanted, least, most))));
}

int64_t count_of(const Axes& axes, int lanes) {
  int64_t count = ceil_div(axes[0].size, lanes);
  for (size_t axis = 1; axis < axes.size(); ++axis) count *= axes[axis].size;
  return count;
}

bool needs_wide_indices(const Program& program) {
  constexpr int64_t kLimit = int64_t{1} << 30;  // Leaves room for threads past the end.
  const auto reaches_far = [&](const Access& access) {
    int64_t reach = std::abs(access.offset);
    for (int dim = 0; dim < program.sizes.size(); ++dim) reach += std::abs(access.strides[dim]) * program.sizes[dim];
    return reach > 2 * kLimit - 1;
  };
  return program.sizes.product() > kLimit || std::ranges::any_of(program.accesses, reaches_far);
}

class Chooser {
 public:
  Chooser(const Program& program, const Target& target, const Passes* written = nullptr)
      : program_(program),
        target_(target),
        written_(written),
        reduces_(written == nullptr),
        device_threads_(target.multiprocessors * kThreadsPerMultiprocessor) {}

  Geometry choose(int most_lanes = 8) && {
    const auto reduces_wide_values = [&](const Node& node) {
      return is_reduction(node.op) && itemsize(program_.nodes[node.args[0]].dtype) > 4;
    };
    g_.needs_wide_indices = needs_wide_indices(program_);
    if (const auto sum = std::ranges::find(program_.nodes, Op::kPartialSum, &Node::op); sum != program_.nodes.end())
      g_.parts = sum->value.to<int64_t>();
    if (has_scatter(program_) && target_.deterministic) {
      serial();
    } else if (has_reduction(program_)) {
      // Every lane's state must fit in shared memory.
      use(reduction_space(program_),
          std::ranges::any_of(program_.nodes, reduces_wide_values) ? std::min(most_lanes, 4) : most_lanes);
      if (reduces_ && !g_.space.swept_is_inner && g_.lanes == 8 && registers_per_column() * g_.lanes > kColumnRegisters)
        use(reduction_space(program_), 4);
      g_.space.swept_is_inner ? rows() : columns();
    } else {
      const Space flat = flat_space(program_);
      const int crossing = transposed_axis(program_, flat);
      crossing > 0 ? transposed(flat, crossing) : pointwise(flat);
    }
    return std::move(g_);
  }

 private:
  void use(Space space, int most_lanes = 8) {
    g_.space = std::move(space);
    // Partial sums need rows, even if the operands disagree on which axis is the inner.
    g_.space.swept_is_inner |= g_.parts > 0;
    const Axis& inner = g_.inner_axis();
    int widest = 1;
    for (size_t i = 0; i < program_.accesses.size(); ++i) {
      const Access& access = program_.accesses[i];
      if (access.operand != Access::kNoOperand && inner.strides[i] != 0)
        widest = std::max(widest, itemsize(access.dtype));
    }
    const int leader = leading_access(program_);
    const int narrowest = std::min(itemsize(program_.accesses[leader].dtype), widest);
    g_.lanes = std::clamp(std::min(kMaxAlignment / narrowest, 2 * kMaxAlignment / widest), 1, most_lanes);
    while (g_.lanes > 1 && ((g_.lanes > inner.size && !target_.is_batched) ||
                            !is_packed(program_, g_.space, leader, inner, g_.lanes))) {
      g_.lanes /= 2;
    }
    g_.is_ragged = g_.lanes > 1 && (inner.size % g_.lanes != 0 || target_.is_batched);
    g_.kept_count = count_of(g_.space.kept, g_.space.swept_is_inner ? 1 : g_.lanes);
    g_.swept_count = count_of(g_.space.swept, g_.space.swept_is_inner ? g_.lanes : 1);
  }

  int64_t steps() const { return ceil_div(g_.swept_count, int64_t{g_.swept_threads} * g_.slots); }

  void pointwise(const Space& flat) {
    // Scattered elements are written one by one, so only neighbouring threads can share a sector.
    use(flat, has_scatter(program_) ? 1 : 8);
    g_.swept_threads = kBlockThreads;
    // A small tensor finishes sooner with one slot per thread.
    const bool fills_device = g_.swept_count > device_threads_ && !target_.is_batched;
    g_.slots = !fills_device ? 1 : g_.lanes == 1 ? 4 : 2;
    g_.splits = steps();
  }

  // Each thread transposes a small square in its registers, so that both sides move whole sectors.
  void transposed(Space space, int crossing) {
    space.kept = space.swept;
    space.swept = {space.kept[crossing]};
    space.kept.erase(space.kept.begin() + crossing);
    space.swept_is_inner = false;
    use(std::move(space));
    g_.has_adjacent_slots = true;
    g_.slots = std::max(g_.lanes, 4);
    g_.swept_threads = power_of_two(ceil_div(g_.swept_count, g_.slots), 1, g_.lanes == 1 ? 8 : 32);
    g_.kept_threads = kBlockThreads / g_.swept_threads;
    g_.splits = steps();
  }

  // One thread makes all the writes that could collide, in order.
  void serial() {
    use(reduction_space(program_), 1);
    g_.kept_threads = kWarp;
    g_.is_resident = false;
  }

  // The registers that one element of each swept input takes.
  int64_t loaded_registers(const Passes& passes) const {
    int64_t registers = 0;
    for (size_t i = 0; i < program_.nodes.size(); ++i) {
      const Node& node = program_.nodes[i];
      if (node.op == Op::kLoad && passes.is_swept[i]) registers += ceil_div(itemsize(node.dtype), 4);
    }
    return std::max<int64_t>(registers, 1);
  }

  // What the busiest sweep holds throughout for each column: its reductions' states, and the values that it reads.
  int64_t registers_per_column() const {
    const Passes passes = plan_passes(program_, g_.space);
    const std::vector<bool> has_lanes = varies_along(program_, g_.inner_axis(), true);
    int64_t most = 0;
    for (const std::vector<int>& roots : passes.sweeps) {
      const std::vector<bool> is_used = used_in_sweep(program_, passes, roots);
      int64_t registers = 0;
      for (size_t i = 0; i < is_used.size(); ++i) {
        const bool is_state =
            program_.nodes[i].op == Op::kSquaredDeviations && std::ranges::contains(roots, static_cast<int>(i));
        if (is_used[i] && !passes.is_swept[i] && has_lanes[i]) registers += is_state ? 4 : 1;
      }
      most = std::max(most, registers);
    }
    return most;
  }

  void rows() {
    const Passes passes = plan_passes(program_, g_.space);
    const int64_t length = g_.swept_count, registers = loaded_registers(passes);
    const bool has_one_pass = passes.sweeps.size() == 1;
    const int64_t most_slots = has_one_pass ? 4 : std::clamp<int64_t>(kThreadRegisters / g_.lanes, 1, 8);
    // Enough threads per row to read whole sectors, and to fill the device if rows are few.
    const int64_t wanted = std::max<int64_t>(
        std::min(length, std::max<int64_t>(8, device_threads_ / 2 / g_.kept_count)), ceil_div(length, most_slots));
    const int most_threads = registers == 1 && !has_one_pass ? 1024 : 512;
    g_.is_resident = g_.parts > 0 || (length > 0 && length <= most_threads * most_slots &&
                                      length * g_.lanes * registers <= kBlockRegisters);
    g_.swept_threads = power_of_two(wanted, 1, g_.is_resident ? most_threads : 512);
    if (!g_.is_resident && !has_one_pass && registers == 1) g_.blocks_per_multiprocessor = 2;
    g_.kept_threads = std::max(kBlockThreads / 2 / g_.swept_threads, 1);
    g_.slots = g_.is_resident ? static_cast<int>(ceil_div(length, g_.swept_threads)) : 4;
    split_if_needed(steps() / 2);
  }

  void columns() {
    const bool has_many_loads = loaded_registers(plan_passes(program_, g_.space)) > 1;
    const bool has_many_columns = g_.kept_count >= int64_t{kWarp} * target_.multiprocessors / 4;
    // Wide blocks read long runs, as main memory wants. What fits in the cache is bound by latency instead, most of
    // it in merging: narrow blocks leave fewer results to merge per column, and more threads to merge them.
    const int64_t item = itemsize(program_.accesses[leading_access(program_)].dtype);
    const bool is_narrow = reduces_ && !has_many_columns && program_.sizes.product() * item <= kCachedBytes;
    if (program_.sizes.product() * item > kCachedBytes && !has_many_columns) return streamed_columns(item);
    const int64_t run_bytes = is_narrow ? (g_.swept_count > 4 * kBlockThreads ? 64 : 32) : has_many_columns ? 512 : 128;
    const int width = power_of_two(g_.kept_count, 1, std::clamp<int64_t>(run_bytes / (item * g_.lanes), 1, kWarp));
    g_.slots = (g_.lanes >= 8 && has_many_loads) ? 2 : 4;
    if (is_narrow && g_.swept_count > 8 * kBlockThreads) g_.slots *= 2;
    g_.swept_threads = power_of_two(ceil_div(g_.swept_count, g_.slots), 1, kBlockThreads / width);
    g_.kept_threads = kBlockThreads / g_.swept_threads;
    g_.is_resident = steps() == 1 && reduces_;
    // As many as the last block merges with two rounds of loads.
    split_if_needed(is_narrow ? 16 * std::max(g_.swept_threads / g_.lanes, 1) : steps());
  }

  // Few blocks, each with many loads in flight: that fills main memory's pipeline, and leaves few results to merge.
  void streamed_columns(int64_t item) {
    constexpr int64_t kBytesInFlight = 128, kRunBytes = 128;
    g_.blocks_per_multiprocessor = 2;
    const Passes passes = reduces_ ? plan_passes(program_, g_.space) : *written_;
    const int64_t bytes =
        swept_bytes(program_, passes, reduces_ ? passes.sweeps.front() : passes.sweeps.back()) * g_.lanes;
    g_.slots = static_cast<int>(std::clamp<int64_t>(ceil_div(kBytesInFlight, std::max<int64_t>(bytes, 1)), 2, 8));
    g_.kept_threads = power_of_two(g_.kept_count, 1, std::clamp<int64_t>(kRunBytes / (item * g_.lanes), 1, kWarp));
    g_.swept_threads = kBlockThreads / g_.kept_threads;
    g_.is_resident = false;
    const int64_t wave =
        std::max<int64_t>(g_.blocks_per_multiprocessor * target_.multiprocessors / g_.kept_blocks(), 1);
    g_.splits = std::min(wave * ceil_div(steps(), wave * kMostSteps), steps());
  }

  void split_if_needed(int64_t most_worth_merging) {
    if (!reduces_) {
      g_.splits = std::clamp<int64_t>(device_threads_ / (g_.kept_blocks() * g_.threads()), 1, steps());
      return;
    }
    // Splitting costs a round trip through memory, which a few steps do not repay.
    constexpr int64_t kLeastStepsToSplit = 6;
    if (steps() < kLeastStepsToSplit || g_.kept_blocks() > kArrivalCounters) return;
    const int64_t to_fill_device =
        std::min(device_threads_ / 2 / (g_.kept_blocks() * g_.threads()), most_worth_merging);
    g_.splits = std::clamp(std::max(to_fill_device, ceil_div(steps(), kMostSteps)), int64_t{1}, steps());
  }

  const Program& program_;
  const Target& target_;
  // For a kernel that only does the writes of these passes.
  const Passes* written_;
  const bool reduces_;
  const int64_t device_threads_;
  Geometry g_;
};

}  // namespace

bool is_packed(const Program& program, const Space& space, int access, const Axis& axis, int count) {
  const Access& memory = program.accesses[access];
  const int bytes = std::min(count * itemsize(memory.dtype), kMaxAlignment), unit = bytes / itemsize(memory.dtype);
  bool packed =
      axis.strides[access] == 1 && memory.alignment >= bytes && memory.offset % unit == 0 && memory.granule % unit == 0;
  for (const Axes* nest : {&space.kept, &space.swept}) {
    for (const Axis& other : *nest) packed = packed && (&other == &axis || other.strides[access] % unit == 0);
  }
  return packed;
}

Geometry choose_geometry(const Program& program, const Target& target) { return Chooser(program, target).choose(); }

Geometry choose_writing_geometry(const Program& program, const Passes& passes, int lanes, const Target& target) {
  return Chooser(program, target, &passes).choose(lanes);
}

}  // namespace weft::kernels::cuda
