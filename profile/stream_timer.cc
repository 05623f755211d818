#include "weft/profile/stream_timer.h"

#include <utility>

namespace weft::profiling {

StreamTimer::StreamTimer(Stream stream, HostClock clock) : stream_(stream), clock_(clock) {
  if (stream.device().is_cpu()) return;
  latest_ = record_event();
  gpu_runtime()->synchronize(stream);
  latest_time_ = clock_.now();
}

StreamTimer::Timing StreamTimer::time(const std::function<void()>& launch) {
  Timing timing{.on_host = {.start = clock_.now()}};
  timing.before = record_event();
  launch();
  timing.after = record_event();
  timing.on_host.end = clock_.now();
  return timing;
}

Profile::Interval StreamTimer::read(Timing timing) {
  if (stream_.device().is_cpu()) return timing.on_host;
  const double start = latest_time_ + gpu_runtime()->microseconds_between(latest_.get(), timing.before.get());
  latest_time_ = start + gpu_runtime()->microseconds_between(timing.before.get(), timing.after.get());
  spare_events_.push_back(std::move(timing.before));
  spare_events_.push_back(std::exchange(latest_, std::move(timing.after)));
  return {start, latest_time_};
}

StreamTimer::Event StreamTimer::record_event() {
  if (stream_.device().is_cpu()) return nullptr;
  if (spare_events_.empty()) spare_events_.emplace_back(gpu_runtime()->create_timed_event(stream_.device()));
  Event event = std::move(spare_events_.back());
  spare_events_.pop_back();
  gpu_runtime()->record(event.get(), stream_);
  return event;
}

}  // namespace weft::profiling
