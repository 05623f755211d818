#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "weft/core/gpu_runtime.h"
#include "weft/core/memory.h"
#include "weft/core/stream.h"

namespace weft {

// One device's memory. A freed block is reused at once by the stream that it was allocated on, because that
// stream's later work cannot overtake the block's last use.
class Allocator {
 public:
  static Allocator& of(Device device);

  // At least `bytes`, aligned to 16 on the CPU and 256 on a GPU. Throws if they cannot be had.
  void* allocate(size_t bytes, Stream stream);
  // Allocates this very block, if it is free and of the right size.
  bool reclaim(void* block, size_t bytes, Stream stream);
  // `other_users` are further streams that may still be using the block.
  void free(void* block, size_t bytes, Stream stream, std::span<const Stream> other_users = {}) noexcept;

  MemoryStats stats();
  void reset_peak() { peak_ = live_.load(); }
  void empty_cache();

 private:
  struct Bin {
    void* stream;
    size_t bytes;
    auto operator<=>(const Bin&) const = default;
  };
  struct BusyBlock {
    void* block;
    Bin bin;
    std::vector<GpuRuntime::Event> last_uses;
  };

  explicit Allocator(Device device) : device_(device) {}

  bool is_cached(size_t bytes) const;
  // Any block of the bin, or only `wanted`.
  void* take_cached(Bin bin, void* wanted = nullptr);
  void count_live(size_t bytes);
  void* allocate_new(size_t bytes);
  void reclaim_busy_blocks();

  Device device_;
  std::atomic<int64_t> live_ = 0;
  std::atomic<int64_t> peak_ = 0;

  std::mutex mutex_;
  std::map<Bin, std::vector<void*>> free_blocks_;
  std::vector<BusyBlock> busy_blocks_;
  int64_t cached_ = 0;
};

}  // namespace weft
