#include "weft/profile/profiler.h"

#include <utility>

#include "weft/core/error.h"
#include "weft/profile/session.h"

namespace weft {
namespace {

thread_local std::weak_ptr<profiling::Session> running;

}  // namespace

Profiler::Profiler(ProfilerOptions options) {
  if (!running.expired()) fail("Profiler", "this thread already has one running");
  if (options.max_trace_events < 0)
    fail("Profiler", "max_trace_events must not be negative, but is ", options.max_trace_events);
  flush();
  running = session_ = std::make_shared<profiling::Session>(options);
}

Profiler::~Profiler() = default;

Profile Profiler::stop() {
  if (session_ == nullptr) fail("Profiler::stop", "it has already stopped");
  if (session_ != running.lock()) fail("Profiler::stop", "it was started on another thread");
  flush();
  return std::exchange(session_, nullptr)->finish();
}

ProfileRange::ProfileRange(std::string_view name) : session_(running) {
  if (const auto session = session_.lock()) depth_ = session->open_range(name);
}

ProfileRange::~ProfileRange() {
  if (const auto session = session_.lock()) session->close_ranges(depth_);
}

}  // namespace weft
