#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "weft/core/device.h"
#include "weft/core/stream.h"

namespace weft {

// All that `core` needs from CUDA, so that the rest of it is the same code in a CPU-only build.
class GpuRuntime {
 public:
  using Event = void*;
  // What kind of memory an address is in. Both the host and the GPUs can use managed memory.
  struct Place {
    enum Kind : uint8_t { kPageable, kPinned, kManaged, kGpu } kind = kPageable;
    Device device;
  };

  virtual int device_count() = 0;
  virtual std::string name(Device device) = 0;
  virtual void synchronize(Device device) = 0;
  // Throws the fault that a finished kernel reported, if any, and lowers the flag.
  virtual void throw_pending_fault(Device device) = 0;

  // Null when the device is out of memory.
  virtual void* allocate(Device device, size_t bytes) = 0;
  // Waits for the device first.
  virtual void free(Device device, void* block) noexcept = 0;
  // Page-locked host memory, from which a copy runs while the host and the GPU's kernels go on.
  virtual std::shared_ptr<void> allocate_pinned(Device device, size_t bytes) = 0;
  // Between any two of the host and the GPUs. Host memory may be reused on return, unless it is pinned.
  virtual void copy(void* to, const void* from, size_t bytes, Stream stream) = 0;
  // It does not start CUDA in a process that has not.
  virtual Place locate(const void* address) = 0;

  virtual void* create_stream(Device device) = 0;
  // The handle under which any thread can use the host's stream. Throws if that is another device's.
  virtual void* adopt_stream(Device device, void* handle) = 0;
  virtual void synchronize(Stream stream) = 0;
  virtual Event record_event(Stream stream) = 0;
  virtual bool has_happened(Event event) = 0;
  virtual void wait(Stream stream, Event event) = 0;
  virtual void destroy(Event event) = 0;

  // An event that notes when it happens, and may be recorded again and again.
  virtual Event create_timed_event(Device device) = 0;
  virtual void record(Event event, Stream stream) = 0;
  // Waits for `to` first.
  virtual double microseconds_between(Event from, Event to) = 0;

 protected:
  ~GpuRuntime() = default;
};

// Null in a CPU-only build.
GpuRuntime* gpu_runtime();

}  // namespace weft
