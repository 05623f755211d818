#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/stream.h"

namespace weft {

// Stands around each launch of this thread, between its construction and destruction. So that it can, plans launch
// their kernels one by one meanwhile, not as a CUDA graph.
class LaunchWatcher {
 public:
  // What is about to be launched. `backend` is Executable::backend().
  struct Label {
    std::string_view primitive;
    std::string_view backend;
    Stream stream;
    // In a plan, all the ops that the kernel does.
    std::span<const std::string> fused_ops = {};
  };

  LaunchWatcher();
  virtual ~LaunchWatcher();
  LaunchWatcher(const LaunchWatcher&) = delete;
  LaunchWatcher& operator=(const LaunchWatcher&) = delete;

  // Whether this thread has a watcher, and launching through all that it has.
  static bool is_any_open();
  static void launch_watched(const Label& label, const std::function<void()>& launch);

 private:
  // Must call `launch`.
  virtual void watch(const Label& label, const std::function<void()>& launch) = 0;
  // One that is abandoned counts as closed.
  virtual bool is_abandoned() const { return false; }
  static LaunchWatcher* first_open(LaunchWatcher* watcher);
  static void pass_outward(LaunchWatcher* watcher, const Label& label, const std::function<void()>& launch);

  // Watchers are usually declared const.
  mutable LaunchWatcher* outer_;
};

// Lists what this thread executes during its lifetime.
class LaunchLog final : private LaunchWatcher {
 public:
  // One launch: the op's name, and "weft" or the library that ran it.
  struct Entry {
    std::string_view primitive;
    std::string_view backend;
    Device device;
  };

  LaunchLog();

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  void watch(const Label& label, const std::function<void()>& launch) override;

  mutable std::vector<Entry> entries_;
};

}  // namespace weft
