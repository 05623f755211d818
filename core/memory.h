#pragma once

#include <cstdint>

#include "weft/core/device.h"

namespace weft {

struct MemoryStats {
  // Held by tensors and workspaces, as rounded up by the allocator. CPU tensors of up to 128 bytes do not use it.
  int64_t live_bytes = 0;
  // The most that live_bytes has been since reset_peak_memory.
  int64_t peak_bytes = 0;
  // Free, but kept for reuse.
  int64_t cached_bytes = 0;
};

MemoryStats memory_stats(Device device);
void reset_peak_memory(Device device);
// Returns the cached memory to the system.
void empty_cache(Device device);

// Copies between devices that this thread has made. Tests use the counts to show that an op stays on its device.
struct TransferStats {
  int64_t to_device = 0;
  int64_t to_host = 0;
  int64_t between_gpus = 0;

  friend bool operator==(const TransferStats&, const TransferStats&) = default;
};

TransferStats transfer_stats();

}  // namespace weft
