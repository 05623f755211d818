#include "weft/core/launch_watcher.h"

#include <utility>

namespace weft {
namespace {

thread_local constinit LaunchWatcher* launch_watcher = nullptr;

}  // namespace

LaunchWatcher::LaunchWatcher() : outer_(std::exchange(launch_watcher, this)) {}

// A profiler may be stopped while a later watcher is open.
LaunchWatcher::~LaunchWatcher() {
  LaunchWatcher** link = &launch_watcher;
  while (*link != nullptr && *link != this) link = &(*link)->outer_;
  if (*link == this) *link = outer_;
}

LaunchWatcher* LaunchWatcher::first_open(LaunchWatcher* watcher) {
  while (watcher != nullptr && watcher->is_abandoned()) watcher = watcher->outer_;
  return watcher;
}

bool LaunchWatcher::is_any_open() { return first_open(launch_watcher) != nullptr; }

void LaunchWatcher::launch_watched(const Label& label, const std::function<void()>& launch) {
  pass_outward(launch_watcher, label, launch);
}

void LaunchWatcher::pass_outward(LaunchWatcher* watcher, const Label& label, const std::function<void()>& launch) {
  watcher = first_open(watcher);
  if (watcher == nullptr) return launch();
  watcher->watch(label, [&] { pass_outward(watcher->outer_, label, launch); });
}

LaunchLog::LaunchLog() = default;

void LaunchLog::watch(const Label& label, const std::function<void()>& launch) {
  launch();
  entries_.push_back({label.primitive, label.backend, label.stream.device()});
}

}  // namespace weft
