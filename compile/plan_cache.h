#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "weft/compile/plan.h"

namespace weft::compiler {

// How one recording ran.
struct Run {
  Device device;
  int64_t instructions;
  // Null if it ran op by op.
  std::shared_ptr<Plan> plan;
  Plan::Outcome outcome;
};

// One compiled function's plans. Work that is not seen to recur runs op by op, so changing shapes cost no builds.
class PlanCache {
 public:
  explicit PlanCache(CompileOptions options) : options_(options) {}

  const CompileOptions& options() const { return options_; }

  // Runs a sealed recording, whose stream is current.
  Run run(Recording& recording, bool is_timed);

  // Remembers the runs of a call.
  void finish_call(std::vector<Run>& runs);
  std::vector<PlanReport> last_reports();
  int64_t plans_built();

 private:
  struct Entry {
    Key key;
    std::shared_ptr<Plan> plan;
    int64_t last_use;
    // Acted on before the next run, when a failure to build costs no results.
    std::set<int> to_stage;
  };

  std::shared_ptr<Plan> find_or_build(const Recording& recording, bool must_build);
  bool is_worth_building(const Key& key);

  const CompileOptions options_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
  // By a hash of the key.
  std::unordered_map<size_t, int> sightings_;
  int64_t uses_ = 0, plans_built_ = 0;
  std::vector<Run> last_runs_;
};

}  // namespace weft::compiler
