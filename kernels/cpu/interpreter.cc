#include "weft/kernels/cpu/interpreter.h"

#include <algorithm>

#include "weft/core/per_thread.h"
#include "weft/kernels/cpu/parallel.h"
#include "weft/kernels/cpu/tile_plan.h"

namespace weft::kernels::cpu {
namespace {

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

// Runs a plan's tasks on the calling thread.
class Worker {
 public:
  Worker(const TilePlan& plan, const Launch& launch)
      : plan_(plan), tiling_(plan.tiling), frame_{.launch = launch, .rows = tiling_.rows(), .cols = tiling_.cols()} {
    auto& memory = per_thread<std::vector<CacheLine>>();
    const size_t accesses = plan.origins.size();
    const size_t lines = (plan.scratch_bytes + (plan.value_count + 1 + 2 * accesses) * 8) / sizeof(CacheLine) + 1;
    if (memory.size() < lines) memory.resize(lines);
    frame_.scratch = reinterpret_cast<std::byte*>(memory.data());
    frame_.offsets = reinterpret_cast<int64_t*>(frame_.scratch + plan.scratch_bytes);
    chunk_offsets_ = frame_.offsets + accesses;
    frame_.values = reinterpret_cast<void**>(chunk_offsets_ + accesses) + 1;
    frame_.values[Step::kNone] = nullptr;
    for (size_t access = 0; access < accesses; ++access) frame_.offsets[access] = plan.origins[access];
    run(plan.once);
  }

  void run_only_tile() { run(plan_.rounds[0][0].each_tile); }

  void run_task(const std::vector<Sweep>& sweeps, int64_t task) {
    // A task may be one short row, for which divisions are too slow.
    const bool is_split = tiling_.splits > 1;
    frame_.chunk = is_split ? task / tiling_.splits : task;
    frame_.split = is_split ? task % tiling_.splits : 0;
    const int64_t kept_length =
        locate(tiling_.space.kept, tiling_.kept_length, frame_.chunk, plan_.origins.data(), chunk_offsets_);
    if (tiling_.has_kept_rows()) frame_.rows = kept_length;
    if (tiling_.has_kept_cols()) frame_.cols = kept_length;
    int64_t& swept_length = tiling_.has_kept_rows() ? frame_.cols : frame_.rows;
    const int64_t first = is_split ? tiling_.swept_tiles * frame_.split / tiling_.splits : 0;
    const int64_t last = is_split ? tiling_.swept_tiles * (frame_.split + 1) / tiling_.splits : tiling_.swept_tiles;
    for (const Sweep& sweep : sweeps) {
      // A sweep without tiles only writes results, which one of the tasks must do.
      if (sweep.each_tile.empty() && frame_.split > 0) continue;
      std::copy_n(chunk_offsets_, plan_.origins.size(), frame_.offsets);
      swept_length = tiling_.swept_length;
      run(sweep.before);
      for (int64_t tile = first; tile < last && !sweep.each_tile.empty(); ++tile) {
        swept_length = locate(tiling_.tiled_axes(), tiling_.swept_length, tile, chunk_offsets_, frame_.offsets);
        run(sweep.each_tile);
      }
      run(sweep.after);
    }
  }

 private:
  void run(const Steps& steps) {
    for (auto step = steps.begin(); step != steps.end(); step += 1 + step->links) step->run(*step, frame_);
  }

  // Moves the accesses from `origins` to one tile of a nest, and returns the tile's length.
  int64_t locate(std::span<const Axis> axes, int64_t length, int64_t tile, const int64_t* origins,
                 int64_t* offsets) const {
    const size_t accesses = plan_.origins.size();
    int64_t start = tile * length, line = 0;
    if (start >= axes[0].size) {
      const int64_t per_line = ceil_div(axes[0].size, length);
      line = tile / per_line;
      start = tile % per_line * length;
    }
    for (size_t access = 0; access < accesses; ++access)
      offsets[access] = origins[access] + start * axes[0].strides[access];
    for (size_t axis = 1; line > 0; line /= axes[axis++].size) {
      const int64_t index = line % axes[axis].size;
      for (size_t access = 0; access < accesses; ++access) offsets[access] += index * axes[axis].strides[access];
    }
    return std::min(length, axes[0].size - start);
  }

  const TilePlan& plan_;
  const Tiling& tiling_;
  Frame frame_;
  int64_t* chunk_offsets_;
};

class Interpreted final : public Executable {
 public:
  explicit Interpreted(const std::vector<Program>& programs) {
    for (const Program& program : programs) {
      workspace_bytes_ = std::max(workspace_bytes_, plans_.emplace_back(plan_tiles(program)).workspace_bytes);
    }
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }

  void launch(const Launch& launch) const override {
    for (const TilePlan& plan : plans_) {
      const Tiling& tiling = plan.tiling;
      if (tiling.chunks == 1 && tiling.swept_tiles == 1) {
        Worker(plan, launch).run_only_tile();
        continue;
      }
      const int64_t work = (tiling.swept_tiles / tiling.splits + 1) * tiling.rows() * tiling.cols() * plan.cost;
      for (const std::vector<Sweep>& round : plan.rounds) {
        const bool has_tiles = !round[0].each_tile.empty();
        parallel_for(tiling.chunks * tiling.splits, has_tiles ? work : tiling.kept_length,
                     [&](int64_t first, int64_t last) {
                       Worker worker(plan, launch);
                       for (int64_t task = first; task < last; ++task) worker.run_task(round, task);
                     });
      }
    }
  }

 private:
  std::vector<TilePlan> plans_;
  size_t workspace_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Executable> prepare_interpreted(const std::vector<Program>& programs, const Signature& /*signature*/) {
  return std::make_unique<Interpreted>(programs);
}

}  // namespace weft::kernels::cpu
