#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "weft/compile/compile.h"
#include "weft/compile/replay.h"

namespace weft::compiler {

// The fused steps for one key, and the places of their temporaries.
class Plan {
 public:
  // Library calls work on copies of the slots in `staged`.
  Plan(const Script& script, const CompileOptions& options, std::set<int> staged);

  struct Outcome {
    bool used_cuda_graph = false;
    // Only if asked for.
    std::vector<double> microseconds;
    // If not empty, a plan that stages these slots would do better.
    std::set<int> to_stage;
  };

  // For a sealed recording with this plan's key. All memory is reserved before the first launch.
  Outcome run(Recording& recording, bool is_timed);

  PlanReport report(const Outcome& outcome) const;

 private:
  void place_memory(Dependencies dependencies);
  void bind(const Recording& recording, Storage& arena);
  void launch_in_turn(Recording& recording) const;
  std::vector<double> time_on_cpu() const;

  Work work_;
  int64_t instructions_;
  std::set<int> staged_;
  std::vector<Step> steps_;
  // The recording's own slots that some step uses, and each temporary's place in the arena.
  std::vector<int> external_slots_;
  std::vector<std::pair<int, int64_t>> temporaries_;
  int64_t arena_bytes_ = 0;
  std::unique_ptr<Storage> counters_;

  std::mutex mutex_;
  Bindings bindings_;
  int64_t runs_ = 0;
  std::unique_ptr<GraphReplay> graph_;
};

}  // namespace weft::compiler
