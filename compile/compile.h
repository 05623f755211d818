#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/core/device.h"
#include "weft/core/format.h"

namespace weft {

// One launch of a plan.
struct KernelReport {
  // The ops that it does, in order.
  std::vector<std::string> ops;
  // "weft", or the library that does the work.
  std::string backend;
  // For Weft's generated kernels: CUDA C++ on a GPU, and a listing of the program on the CPU.
  std::string source;
  // Why it is not part of the kernels whose results it reads.
  std::vector<std::string> not_fused;
  // Only from Compiled::profile().
  double microseconds = 0;
};

// How one stretch of recorded work on one device ran. A call has several if it reads results on the host midway.
struct PlanReport {
  Device device;
  int64_t instructions = 0;
  // Work that has not been seen to recur gets no plan, and so lists no kernels.
  bool ran_op_by_op = false;
  std::vector<KernelReport> kernels;
  // All temporaries and workspaces.
  int64_t arena_bytes = 0;
  bool used_cuda_graph = false;
};

// Prints each plan's kernels, with times if it was profiled.
std::ostream& operator<<(std::ostream& out, const std::vector<PlanReport>& plans);

// The defaults suit training.
struct CompileOptions {
  // For testing: gives every recording a plan, and fills each temporary with NaN before its first write.
  bool poison_temporaries = false;
  // A promise that during a call, only Weft's ops touch memory that is wrapped or exported. Ops on such memory are then
  // recorded like any others, instead of running at once.
  bool fuse_shared_memory = false;
};

namespace compiler {

class PlanCache;

// Records this thread's instructions while it lives. Inside another, it leaves them to that one.
class Scope {
 public:
  Scope(PlanCache& cache, bool is_timed);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // Runs what is left.
  void finish();

 private:
  class Session;
  std::unique_ptr<Session> session_;
};

// For Compiled, which knows PlanCache only by name.
std::shared_ptr<PlanCache> make_plan_cache(CompileOptions options);
std::vector<PlanReport> last_reports(PlanCache& cache);
int64_t plans_built(PlanCache& cache);

}  // namespace compiler

// The result of compile(). Copies share their plans.
template <class Function>
class Compiled {
 public:
  Compiled(Function function, CompileOptions options)
      : function_(std::move(function)), cache_(compiler::make_plan_cache(options)) {}

  // Calls the function, and then runs the ops that it submitted as one plan.
  template <class... Args>
    requires std::is_invocable_v<Function&, Args...>
  decltype(auto) operator()(Args&&... args) {
    return call(function_, false, std::forward<Args>(args)...);
  }
  template <class... Args>
    requires std::is_invocable_v<const Function&, Args...>
  decltype(auto) operator()(Args&&... args) const {
    return call(function_, false, std::forward<Args>(args)...);
  }

  // What the latest call ran.
  std::vector<PlanReport> report() const { return compiler::last_reports(*cache_); }

  // Makes one real call, one kernel at a time, and reports it with their times.
  template <class... Args>
  std::vector<PlanReport> profile(Args&&... args) {
    call(function_, true, std::forward<Args>(args)...);
    return report();
  }

  // It stops growing once the function's work repeats.
  int64_t plans_built() const { return compiler::plans_built(*cache_); }

 private:
  template <class Body, class... Args>
  std::invoke_result_t<Body&, Args...> call(Body& body, bool is_timed, Args&&... args) const {
    compiler::Scope scope(*cache_, is_timed);
    try {
      if constexpr (std::is_void_v<std::invoke_result_t<Body&, Args...>>) {
        body(std::forward<Args>(args)...);
        scope.finish();
      } else {
        decltype(auto) result = body(std::forward<Args>(args)...);
        scope.finish();
        return result;
      }
    } catch (...) {
      scope.finish();  // What came before the exception has its effect, as it would without compile.
      throw;
    }
  }

  Function function_;
  std::shared_ptr<compiler::PlanCache> cache_;
};

// A function that computes the same as `function`, up to rounding, with fused kernels and far fewer launches.
// The body still runs on every call, so nothing that it captures or branches on can go stale. Its ops are recorded
// instead of run, and a recording that has been seen before replays its plan.
template <class Function>
Compiled<Function> compile(Function function, CompileOptions options = {}) {
  return {std::move(function), options};
}

}  // namespace weft

template <>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): it depends on a type of ours
struct std::formatter<std::vector<weft::PlanReport>> : weft::StreamFormatter {};
