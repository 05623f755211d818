#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "weft/core/device.h"
#include "weft/core/stream.h"

namespace weft {

// Of one device, over all threads. Memory that from_blob() wraps does not count.
struct MemoryStats {
  // Held by tensors and workspaces, as rounded up by the allocator. CPU tensors of up to 128 bytes do not use it.
  int64_t live_bytes = 0;
  // The most that live_bytes has been since reset_peak_memory.
  int64_t peak_bytes = 0;
  // Free, but kept for reuse.
  int64_t cached_bytes = 0;
};

// It does not wait for the device.
MemoryStats memory_stats(Device device);
// Lowers peak_bytes to the present live_bytes.
void reset_peak_memory(Device device);
// Returns the cached memory to the system, or to the host's allocator. On a GPU, that waits for the device.
void empty_cache(Device device);

// Bounds live_bytes + cached_bytes, or with nullopt lifts the bound. A request that would pass it empties the cache,
// and then throws if it still does not fit.
void set_memory_limit(Device device, std::optional<int64_t> bytes);

// The host program's own memory. Any thread that uses Weft may call these, several at once.
struct HostAllocator {
  // A block that `stream` can use, aligned to 16 bytes on the CPU and 256 on a GPU. It may return null or throw.
  std::function<void*(size_t bytes, Stream stream)> allocate;
  // Takes back a block, with the size that was asked for, when no work uses it any more. It must not throw.
  std::function<void(void* block, size_t bytes)> free;
};

// Makes all later memory of the device come from `allocator`, or with {} from the system. Weft caches it as usual.
// Blocks that are in use go back to wherever they came from.
void set_allocator(Device device, HostAllocator allocator);

// Copies between devices that this thread has made. Tests use the counts to show that an op stays on its device.
struct TransferStats {
  int64_t to_device = 0;
  int64_t to_host = 0;
  int64_t between_gpus = 0;

  friend bool operator==(const TransferStats&, const TransferStats&) = default;
};

// Since the thread began.
TransferStats transfer_stats();

}  // namespace weft
