#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "weft/core/gpu_runtime.h"
#include "weft/profile/profile.h"

namespace weft::profiling {

class HostClock {
 public:
  // In microseconds since its construction.
  double now() const {
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Finds when one stream's launches ran, by the host's clock. On a GPU, it puts an event on each side of them.
class StreamTimer {
 public:
  struct DestroyEvent {
    void operator()(GpuRuntime::Event event) const { gpu_runtime()->destroy(event); }
  };
  using Event = std::unique_ptr<void, DestroyEvent>;

  struct Timing {
    Profile::Interval on_host;
    // Null on the CPU.
    Event before, after;

    bool has_finished() const { return after == nullptr || gpu_runtime()->has_happened(after.get()); }
  };

  // Waits for the stream, to set its device's clock by the host's.
  StreamTimer(Stream stream, HostClock clock);

  Timing time(const std::function<void()>& launch);
  // When the launch ran on the device. Waits if it has not finished.
  Profile::Interval read(Timing timing);

 private:
  Event record_event();

  Stream stream_;
  HostClock clock_;
  // CUDA gives differences in float32, so each is taken from a recent event, not from the first.
  Event latest_;
  double latest_time_ = 0;
  std::vector<Event> spare_events_;
};

}  // namespace weft::profiling
