#include "weft/core/stream.h"

#include <array>
#include <mutex>

#include "weft/core/gpu_runtime.h"
#include "weft/core/instruction.h"

namespace weft {
namespace {

constexpr size_t kSideStreams = 32;

thread_local constinit std::array<void*, kMaxGpus> current_handles{};

void* take_handle(Device device, bool side) {
  struct Pool {
    void* starting;
    std::array<void*, kSideStreams> sides;
    size_t taken;
  };
  static constinit std::array<Pool, kMaxGpus> pools{};
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Pool& pool = pools[device.index()];
  void*& handle = side ? pool.sides[pool.taken++ % kSideStreams] : pool.starting;
  if (handle == nullptr) handle = gpu_runtime()->create_stream(device);
  return handle;
}

void make_current(Stream stream) {
  if (stream.device().is_cuda()) current_handles[stream.device().index()] = stream.handle();
}

}  // namespace

Stream Stream::current(Device device) {
  if (device.is_cpu()) return {};
  check_exists("Stream::current", device);
  void*& handle = current_handles[device.index()];
  if (handle == nullptr) handle = take_handle(device, false);
  return {device, handle};
}

Stream Stream::side(Device device) {
  check_exists("Stream::side", device);
  return device.is_cpu() ? Stream() : Stream(device, take_handle(device, true));
}

void Stream::wait(Stream other) const {
  flush();
  if (other == *this || other.device_.is_cpu()) return;
  if (device_.is_cpu()) return other.synchronize();
  const GpuRuntime::Event event = gpu_runtime()->record_event(other);
  gpu_runtime()->wait(*this, event);
  gpu_runtime()->destroy(event);
}

void Stream::synchronize() const {
  flush();
  if (device_.is_cpu()) return;
  gpu_runtime()->synchronize(*this);
  gpu_runtime()->throw_pending_fault(device_);
}

StreamGuard::StreamGuard(Stream stream) : previous_(Stream::current(stream.device())) { make_current(stream); }

StreamGuard::~StreamGuard() { make_current(previous_); }

}  // namespace weft
