#include "weft/core/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

#include "weft/core/error.h"

namespace weft {
namespace {

// Below this, malloc's own per-thread caches are faster than ours. Above it, they would fault in fresh pages.
constexpr size_t kSmallHostBytes = 32 << 10;
constexpr size_t kHugePageBytes = 2 << 20;
constexpr int64_t kCacheSlackBytes = 256 << 20;

// Sixteen sizes for each power of two, so that similar requests share blocks and waste at most 1/16. A plan's
// arena may take gigabytes, so the waste has a cap too.
size_t bin_bytes(size_t bytes) {
  const size_t step = std::clamp<size_t>(std::bit_floor(bytes) / 16, 512, 32 << 20);
  return (bytes + step - 1) & ~(step - 1);
}

void* allocate_on_host(size_t bytes) {
  if (bytes < kSmallHostBytes) return std::malloc(bytes);
  const bool huge = bytes >= kHugePageBytes;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? kHugePageBytes : 64, bytes) != 0) return nullptr;
  if (huge) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void release(Device device, void* block) { device.is_cpu() ? std::free(block) : gpu_runtime()->free(device, block); }

}  // namespace

Allocator& Allocator::of(Device device) {
  // Never destroyed, so that tensors with static lifetime can still be freed.
  static const auto all = [] {
    std::array<Allocator*, kMaxGpus + 1> all{new Allocator(kCpu)};
    for (int index = 0; index < kMaxGpus; ++index) all[index + 1] = new Allocator(Device::cuda(index));
    return all;
  }();
  return *all[device.is_cpu() ? 0 : device.index() + 1];
}

bool Allocator::is_cached(size_t bytes) const {
  // Memory checkers see an overrun only if each tensor is an exact allocation of its own.
  static const bool disabled = std::getenv("WEFT_NO_MEMORY_CACHE") != nullptr;
  return (device_.is_cuda() || bytes >= kSmallHostBytes) && !disabled;
}

void* Allocator::allocate(size_t bytes, Stream stream) {
  void* block = nullptr;
  if (is_cached(bytes)) {
    bytes = bin_bytes(bytes);
    block = take_cached({stream.handle(), bytes});
    // Changing shapes leave blocks of sizes that nothing asks for again.
    if (block == nullptr && stats().cached_bytes > 2 * peak_ + kCacheSlackBytes) empty_cache();
  }
  if (block == nullptr) block = allocate_new(bytes);
  count_live(bytes);
  return block;
}

bool Allocator::reclaim(void* block, size_t bytes, Stream stream) {
  if (take_cached({stream.handle(), bin_bytes(bytes)}, block) == nullptr) return false;
  count_live(bin_bytes(bytes));
  return true;
}

void Allocator::count_live(size_t bytes) {
  const int64_t live = live_ += static_cast<int64_t>(bytes);
  for (int64_t peak = peak_; peak < live && !peak_.compare_exchange_weak(peak, live);) {
  }
}

void* Allocator::take_cached(Bin bin, void* wanted) {
  const std::scoped_lock lock(mutex_);
  reclaim_busy_blocks();
  std::vector<void*>& blocks = free_blocks_[bin];
  const auto found = wanted == nullptr ? blocks.rbegin() : std::find(blocks.rbegin(), blocks.rend(), wanted);
  if (found == blocks.rend()) return nullptr;
  void* block = std::exchange(*found, blocks.back());
  blocks.pop_back();
  cached_ -= static_cast<int64_t>(bin.bytes);
  return block;
}

void* Allocator::allocate_new(size_t bytes) {
  const auto attempt = [&] {
    return device_.is_cpu() ? allocate_on_host(bytes) : gpu_runtime()->allocate(device_, bytes);
  };
  if (void* block = attempt()) return block;
  empty_cache();
  if (void* block = attempt()) return block;
  fail("allocate", "out of memory on ", device_, ": ", bytes, " bytes were requested, with ", live_.load(), " in use");
}

void Allocator::free(void* block, size_t bytes, Stream stream, std::span<const Stream> other_users) noexcept {
  if (!is_cached(bytes)) {
    live_ -= static_cast<int64_t>(bytes);
    return release(device_, block);
  }
  const Bin bin{stream.handle(), bin_bytes(bytes)};
  live_ -= static_cast<int64_t>(bin.bytes);
  try {
    std::vector<GpuRuntime::Event> last_uses;
    for (const Stream user : other_users) last_uses.push_back(gpu_runtime()->record_event(user));
    const std::scoped_lock lock(mutex_);
    if (last_uses.empty()) {
      free_blocks_[bin].push_back(block);
    } else {
      busy_blocks_.push_back({block, bin, std::move(last_uses)});
    }
    cached_ += static_cast<int64_t>(bin.bytes);
  } catch (const std::exception&) {
    release(device_, block);  // CUDA has failed or is shutting down.
  }
}

void Allocator::reclaim_busy_blocks() {
  std::erase_if(busy_blocks_, [&](const BusyBlock& busy) {
    for (const GpuRuntime::Event event : busy.last_uses) {
      if (!gpu_runtime()->has_happened(event)) return false;
    }
    for (const GpuRuntime::Event event : busy.last_uses) gpu_runtime()->destroy(event);
    free_blocks_[busy.bin].push_back(busy.block);
    return true;
  });
}

void Allocator::empty_cache() {
  const std::scoped_lock lock(mutex_);
  if (!busy_blocks_.empty()) gpu_runtime()->synchronize(device_);
  reclaim_busy_blocks();
  for (const auto& [bin, blocks] : free_blocks_) {
    for (void* block : blocks) release(device_, block);
    cached_ -= static_cast<int64_t>(bin.bytes * blocks.size());
  }
  free_blocks_.clear();
}

MemoryStats Allocator::stats() {
  const std::scoped_lock lock(mutex_);
  return {.live_bytes = live_, .peak_bytes = peak_, .cached_bytes = cached_};
}

MemoryStats memory_stats(Device device) {
  check_exists("memory_stats", device);
  return Allocator::of(device).stats();
}

void reset_peak_memory(Device device) {
  check_exists("reset_peak_memory", device);
  Allocator::of(device).reset_peak();
}

void empty_cache(Device device) {
  check_exists("empty_cache", device);
  Allocator::of(device).empty_cache();
}

}  // namespace weft
