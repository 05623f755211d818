#include "weft/compile/plan_cache.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace weft::compiler {
namespace {

constexpr size_t kMostPlans = 64;
// The first few recordings get a plan at once. Later ones must recur first.
constexpr int64_t kFreeBuilds = 8;
constexpr int kSightingsToBuild = 4;
constexpr size_t kMostSightings = 1024;
// A plan gives way only after this many runs of others, so cycling through many shapes does not rebuild them.
constexpr int64_t kStaleAfter = 1000;

}  // namespace

bool PlanCache::is_worth_building(const Key& key) {
  if (plans_built_ < kFreeBuilds) return true;
  if (sightings_.size() >= kMostSightings) sightings_.clear();
  const std::string_view bytes(reinterpret_cast<const char*>(key.data()), key.size() * sizeof key[0]);
  if (++sightings_[std::hash<std::string_view>()(bytes)] < kSightingsToBuild) return false;
  return entries_.size() < kMostPlans ||
         uses_ - std::ranges::min_element(entries_, {}, &Entry::last_use)->last_use > kStaleAfter;
}

std::shared_ptr<Plan> PlanCache::find_or_build(const Recording& recording, bool must_build) {
  const std::scoped_lock lock(mutex_);
  ++uses_;
  if (const auto found = std::ranges::find(entries_, recording.key(), &Entry::key); found != entries_.end()) {
    found->last_use = uses_;
    if (!found->to_stage.empty()) {
      found->plan = std::make_shared<Plan>(recording.decode(), options_, std::exchange(found->to_stage, {}));
      ++plans_built_;
    }
    return found->plan;
  }
  if (!must_build && !options_.poison_temporaries && !is_worth_building(recording.key())) return nullptr;
  auto plan = std::make_shared<Plan>(recording.decode(), options_, std::set<int>());
  ++plans_built_;
  if (entries_.size() == kMostPlans) entries_.erase(std::ranges::min_element(entries_, {}, &Entry::last_use));
  entries_.push_back({recording.key(), plan, uses_});
  return plan;
}

Run PlanCache::run(Recording& recording, bool is_timed) {
  Run run{recording.stream().device(), static_cast<int64_t>(recording.size()), find_or_build(recording, is_timed)};
  if (run.plan == nullptr) {
    recording.run_unfused();
    return run;
  }
  run.outcome = run.plan->run(recording, is_timed);
  if (run.outcome.to_stage.empty()) return run;
  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find(entries_, run.plan, &Entry::plan); found != entries_.end())
    found->to_stage = run.outcome.to_stage;
  return run;
}

void PlanCache::finish_call(std::vector<Run>& runs) {
  const std::scoped_lock lock(mutex_);
  last_runs_.swap(runs);
}

std::vector<PlanReport> PlanCache::last_reports() {
  const std::scoped_lock lock(mutex_);
  std::vector<PlanReport> reports;
  for (const Run& run : last_runs_)
    reports.push_back(run.plan != nullptr ? run.plan->report(run.outcome)
                                          : PlanReport{run.device, run.instructions, true});
  return reports;
}

int64_t PlanCache::plans_built() {
  const std::scoped_lock lock(mutex_);
  return plans_built_;
}

std::shared_ptr<PlanCache> make_plan_cache(CompileOptions options) { return std::make_shared<PlanCache>(options); }
std::vector<PlanReport> last_reports(PlanCache& cache) { return cache.last_reports(); }
int64_t plans_built(PlanCache& cache) { return cache.plans_built(); }

}  // namespace weft::compiler
