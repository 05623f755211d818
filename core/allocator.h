#pragma once

#include <atomic>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "weft/core/error.h"
#include "weft/core/gpu_runtime.h"
#include "weft/core/last_use.h"
#include "weft/core/memory.h"
#include "weft/core/stream.h"

namespace weft {

// One device's memory. A freed block is reused at once by the stream that it was allocated on, because that
// stream's later work cannot overtake the block's last use.
class Allocator {
 public:
  // Where memory comes from and goes back to; null for the system.
  using Source = std::shared_ptr<const HostAllocator>;
  struct Block {
    void* data = nullptr;
    Source source;
  };

  static constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

  static Allocator& of(Device device);

  // At least `bytes`, aligned to 16 on the CPU and 256 on a GPU. Throws if they cannot be had.
  Block allocate(size_t bytes, Stream stream);
  // Allocates this very block, if it is free and of the right size. Otherwise the result's data is null.
  Block reclaim(void* data, size_t bytes, Stream stream);
  // `other_users` are further streams that may still be using the block.
  void free(const Block& block, size_t bytes, Stream stream, std::span<const Stream> other_users = {}) noexcept;

  MemoryStats stats() const { return {.live_bytes = live_, .peak_bytes = peak_, .cached_bytes = cached_}; }
  void reset_peak() { peak_ = live_.load(); }
  void empty_cache() { drain(std::nullopt); }
  void set_source(Source source) { drain(std::move(source)); }
  void set_limit(int64_t bytes);

 private:
  struct Bin {
    void* stream;
    size_t bytes;
    auto operator<=>(const Bin&) const = default;
  };
  struct BusyBlock {
    void* data;
    Bin bin;
    LastUse last_use;
  };

  explicit Allocator(Device device) : device_(device) {}

  bool is_cached(size_t bytes) const;
  bool is_over_limit() const { return live_ + cached_ > limit_; }
  void note_peak();
  // Any block of the bin, or only `wanted`.
  Block take_cached(Bin bin, void* wanted = nullptr);
  bool put_in_cache(const Block& block, Bin bin, std::span<const Stream> other_users) noexcept;
  // Empties the cache, and in the same step changes the source if one is given.
  void drain(std::optional<Source> next_source);

  Block allocate_new(size_t bytes, Stream stream);
  Block try_source(size_t bytes, Stream stream);
  // Before giving blocks to the host's allocator, which unlike cudaFree does not wait.
  void wait_for_users(const Source& source) const noexcept;
  void release(const Block& block, size_t bytes) const noexcept;

  Device device_;
  std::atomic<int64_t> live_ = 0, peak_ = 0, cached_ = 0, limit_ = kNoLimit;
  // Spares small blocks of the system's the lock.
  std::atomic<bool> has_source_ = false;

  std::mutex mutex_;
  // All cached blocks are from it.
  Source source_;
  std::map<Bin, std::vector<void*>> free_blocks_;
  std::vector<BusyBlock> busy_blocks_;
};

// Whether it is more than memory and swap together. Linux may be set to promise that, and then kills the process.
bool exceeds_the_machine(size_t bytes);

// Calls `make`, which has CUDA or a library allocate for itself. If that throws, Weft's cached blocks may be in the
// way, so it frees them and calls once more.
template <class Make>
auto making_room(Device device, const Make& make) {
  try {
    return make();
  } catch (const Error&) {
    Allocator::of(device).empty_cache();
    return make();
  }
}

}  // namespace weft
