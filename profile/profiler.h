#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "weft/profile/profile.h"

namespace weft {

namespace profiling {
class Session;
}

// The defaults time every launch.
struct ProfilerOptions {
  // Only names the launches and ranges for Nsight. Nothing is timed, and the profile is empty.
  bool nvtx_only = false;
  // The timeline keeps this many launches and range visits. The totals count later ones too.
  int64_t max_trace_events = 200'000;
};

// Times what this thread launches, from its construction until stop(). A thread has at most one running.
//
//   Profiler profiler;
//   step(x, y);
//   std::print("{}", profiler.stop());
class Profiler {
 public:
  explicit Profiler(ProfilerOptions options = {});
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  // Waits for the launched work, and ends any open ranges.
  Profile stop();

 private:
  std::shared_ptr<profiling::Session> session_;
};

// Names a scope for this thread's profiler, and does nothing without one. A compiled function launches its kernels
// after its body, so a range counts them only if it is around the call.
class ProfileRange {
 public:
  explicit ProfileRange(std::string_view name);
  ~ProfileRange();
  ProfileRange(const ProfileRange&) = delete;
  ProfileRange& operator=(const ProfileRange&) = delete;

 private:
  std::weak_ptr<profiling::Session> session_;
  size_t depth_ = 0;
};

}  // namespace weft
