#pragma once

// What every package's CUDA code shares.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "weft/core/allocator.h"
#include "weft/core/error.h"
#include "weft/core/fault.h"
#include "weft/core/host_stream.h"
#include "weft/core/stream.h"

namespace weft::cuda {

inline void check(cudaError_t status, std::string_view op) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // The host program should not find our error later.
  fail(op, "CUDA failed: ", cudaGetErrorString(status));
}

inline cudaStream_t native(Stream stream) { return static_cast<cudaStream_t>(stream.handle()); }

// Makes a GPU current for a scope, and then gives the host program its own choice back.
class DeviceGuard {
 public:
  explicit DeviceGuard(Device device) : wanted_(device.index()) {
    check(cudaGetDevice(&previous_), "cudaGetDevice");
    // A new thread reports GPU 0 before it has a context, which libraries that call the driver need.
    static thread_local constinit bool has_context = false;
    if (previous_ != wanted_ || !has_context) check(cudaSetDevice(wanted_), "cudaSetDevice");
    has_context = true;
  }
  ~DeviceGuard() {
    if (previous_ != wanted_) cudaSetDevice(previous_);
  }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  int wanted_;
  int previous_ = 0;
};

// What kernels are tuned by.
struct Gpu {
  // 90 for compute capability 9.0.
  int architecture;
  int multiprocessors;
};

Gpu describe(Device device);

// Held while a stream is being captured into a graph, which waiting for the whole device would break.
std::recursive_mutex& capture_mutex();

// In the device's memory.
FaultFlag* fault_flag(Device device);

// One T for each stream in use, made from a stream on first use. Library handles are kept this way, not per thread,
// so that short-lived threads cost nothing. A retired stream's passes to the next new one. They are never destroyed,
// because CUDA may be unloaded first at exit.
template <class T>
T& for_stream(Stream stream) {
  using Entry = std::pair<Stream, std::unique_ptr<T>>;
  static auto& entries = *new std::vector<Entry>;
  static constinit std::mutex mutex;
  // Room is made outside the lock, because it waits for captures, which come here too.
  return *making_room(stream.device(), [&] {
    const std::scoped_lock lock(mutex);
    const auto is_vacant = [&](Stream owner) { return owner.device() == stream.device() && is_retired(owner); };
    auto entry = std::ranges::find(entries, stream, &Entry::first);
    if (entry == entries.end()) entry = std::ranges::find_if(entries, is_vacant, &Entry::first);
    if (entry == entries.end()) {
      const DeviceGuard guard(stream.device());
      entry = entries.emplace(entry, stream, std::make_unique<T>(stream));
    }
    entry->first = stream;
    return entry->second.get();
  });
}

// Exclusive use of the current stream's library handle, set to work on `stream`, with its device current. Handle has
// the members `handle`, `mutex` and set_stream(). A capturing stream so needs no handle of its own.
template <class Handle>
class Borrowed {
 public:
  explicit Borrowed(Stream stream)
      : owner_(for_stream<Handle>(Stream::current(stream.device()))), lock_(owner_.mutex), guard_(stream.device()) {
    owner_.set_stream(stream);
  }

  operator decltype(Handle::handle)() const { return owner_.handle; }

 private:
  Handle& owner_;
  std::scoped_lock<std::mutex> lock_;
  DeviceGuard guard_;
};

}  // namespace weft::cuda
