#pragma once

#include "weft/core/device.h"

namespace weft {

// An ordered queue of work on one device. GPU work runs later than the call that queued it; CPU work runs at once.
// Weft's own streams live as long as the process.
class Stream {
 public:
  // The CPU's.
  Stream() = default;
  // The stream that this thread's ops on `device` use. Threads start on the same one.
  static Stream current(Device device);
  // A stream other than the starting one. They come in rotation from 32 for each GPU.
  static Stream side(Device device);
  // Any cudaStream_t of the device. It may be destroyed once the StreamGuards and compiled calls that use it have
  // ended. Null and cudaStreamPerThread become cudaStreamLegacy, which is ordered with both on every thread.
  static Stream from_handle(Device device, void* handle);

  Device device() const { return device_; }
  // The cudaStream_t; null for the CPU.
  void* handle() const { return handle_; }

  // Makes later work on this stream wait for what `other` holds now. The host does not wait.
  void wait(Stream other) const;
  // Waits on the host for this stream's work, and throws if finished work met a bad index.
  void synchronize() const;

  friend bool operator==(const Stream&, const Stream&) = default;

 private:
  Stream(Device device, void* handle) : device_(device), handle_(handle) {}
  static Stream from_pool(Device device, bool is_side);

  Device device_;
  void* handle_ = nullptr;
};

// Makes a stream this thread's current one on its device, until the end of the scope.
class StreamGuard {
 public:
  explicit StreamGuard(Stream stream);
  ~StreamGuard();
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;

 private:
  Stream stream_, previous_;
};

}  // namespace weft
