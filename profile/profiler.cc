#include "weft/profile/profiler.h"

#include <utility>

#include "weft/core/error.h"
#include "weft/profile/session.h"

namespace weft {
namespace {

// A session can only be closed by the thread that it watches, so that thread owns it too.
thread_local std::shared_ptr<profiling::Session> running;

}  // namespace

Profiler::Profiler(ProfilerOptions options) {
  if (running != nullptr && !running->is_abandoned()) fail("Profiler", "this thread already has one running");
  if (options.max_trace_events < 0)
    fail("Profiler", "max_trace_events must not be negative, but is ", options.max_trace_events);
  flush();
  running = session_ = std::make_shared<profiling::Session>(options);
}

Profiler::~Profiler() {
  if (session_ == running) running = nullptr;
}

Profile Profiler::stop() {
  if (session_ == nullptr) fail("Profiler::stop", "it has already stopped");
  if (session_ != running) fail("Profiler::stop", "it was started on another thread");
  flush();
  running = nullptr;
  return std::exchange(session_, nullptr)->finish();
}

ProfileRange::ProfileRange(std::string_view name) {
  if (running != nullptr && !running->is_abandoned()) {
    session_ = running;
    depth_ = running->open_range(name);
  }
}

ProfileRange::~ProfileRange() {
  if (const auto session = session_.lock()) session->close_ranges(depth_);
}

}  // namespace weft
