#pragma once

// What every package's CUDA code shares.

#include <cuda_runtime_api.h>

#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "weft/core/error.h"
#include "weft/core/fault.h"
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

// One T for each stream, made from the stream on first use. Library handles are kept this way, not per thread, so
// that short-lived threads cost nothing. They are never destroyed, because CUDA may be unloaded first at exit.
template <class T>
T& for_stream(Stream stream) {
  static auto& instances = *new std::map<std::pair<int, void*>, std::unique_ptr<T>>;
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<T>& instance = instances[{stream.device().index(), stream.handle()}];
  if (instance == nullptr) {
    const DeviceGuard guard(stream.device());
    instance = std::make_unique<T>(stream);
  }
  return *instance;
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
