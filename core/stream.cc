#include "weft/core/stream.h"

#include <array>
#include <mutex>

#include "weft/core/error.h"
#include "weft/core/gpu_runtime.h"
#include "weft/core/instruction.h"
#include "weft/core/last_use.h"

namespace weft {
namespace {

constexpr size_t kSideStreams = 32;

thread_local constinit std::array<void*, kMaxGpus> current_handles{};

struct Pool {
  void* starting;
  std::array<void*, kSideStreams> sides;
  size_t taken;
};

constinit std::array<Pool, kMaxGpus> pools{};
constinit std::mutex pools_mutex;

void make_current(Stream stream) {
  if (stream.device().is_cuda()) current_handles[stream.device().index()] = stream.handle();
}

}  // namespace

Stream Stream::from_pool(Device device, bool is_side) {
  const std::scoped_lock lock(pools_mutex);
  Pool& pool = pools[device.index()];
  void*& handle = is_side ? pool.sides[pool.taken++ % kSideStreams] : pool.starting;
  if (handle == nullptr) {
    handle = gpu_runtime()->create_stream(device);
    note_own_stream({device, handle});
  }
  return {device, handle};
}

Stream Stream::current(Device device) {
  if (device.is_cpu()) return {};
  check_exists("Stream::current", device);
  void*& handle = current_handles[device.index()];
  if (handle == nullptr) handle = from_pool(device, false).handle();
  return {device, handle};
}

Stream Stream::side(Device device) {
  check_exists("Stream::side", device);
  return device.is_cpu() ? Stream() : from_pool(device, true);
}

Stream Stream::from_handle(Device device, void* handle) {
  check_exists("Stream::from_handle", device);
  if (device.is_cpu() && handle != nullptr)
    fail("Stream::from_handle", "the CPU has no streams, but a handle was given");
  if (device.is_cpu()) return {};
  return {device, gpu_runtime()->adopt_stream(device, handle)};
}

void Stream::wait(Stream other) const {
  flush();
  if (other == *this || other.device_.is_cpu()) return;
  if (device_.is_cpu()) return other.synchronize();
  gpu_runtime()->wait(*this, new_event(other).get());
}

void Stream::synchronize() const {
  flush();
  if (device_.is_cpu()) return;
  gpu_runtime()->synchronize(*this);
  release_finished_owners();
  gpu_runtime()->throw_pending_fault(device_);
}

StreamGuard::StreamGuard(Stream stream) : stream_(stream), previous_(Stream::current(stream.device())) {
  if (stream_ != previous_) begin_guard(stream_);
  make_current(stream_);
}

StreamGuard::~StreamGuard() {
  make_current(previous_);
  if (stream_ != previous_) end_guard(stream_);
}

}  // namespace weft
