#include "weft/profile/profiler.h"

#include <utility>

#include "weft/core/error.h"
#include "weft/profile/session.h"

namespace weft {
namespace {

// A plain pointer, because a static Profiler outlives its thread's other objects.
thread_local profiling::Session* running = nullptr;

// A session can only be closed by the thread that it watches, so that thread owns it too.
thread_local struct Owner {
  ~Owner() { running = nullptr; }
  std::shared_ptr<profiling::Session> session;
} owner;

void set_running(std::shared_ptr<profiling::Session> session) {
  running = session.get();
  owner.session = std::move(session);
}

}  // namespace

Profiler::Profiler(ProfilerOptions options) {
  if (running != nullptr && !running->is_abandoned()) fail("Profiler", "this thread already has one running");
  if (options.max_trace_events < 0)
    fail("Profiler", "max_trace_events must not be negative, but is ", options.max_trace_events);
  flush();
  session_ = std::make_shared<profiling::Session>(options);
  set_running(session_);
}

Profiler::~Profiler() {
  if (running != nullptr && running == session_.get()) set_running(nullptr);
}

Profile Profiler::stop() {
  if (session_ == nullptr) fail("Profiler::stop", "it has already stopped");
  if (session_.get() != running) fail("Profiler::stop", "it was started on another thread");
  flush();
  set_running(nullptr);
  return std::exchange(session_, nullptr)->finish();
}

ProfileRange::ProfileRange(std::string_view name) {
  if (running != nullptr && !running->is_abandoned()) {
    session_ = running->weak_from_this();
    depth_ = running->open_range(name);
  }
}

ProfileRange::~ProfileRange() {
  if (const auto session = session_.lock()) session->close_ranges(depth_);
}

}  // namespace weft
