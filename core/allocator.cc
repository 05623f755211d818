#include "weft/core/allocator.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "weft/core/error.h"
#include "weft/core/instruction.h"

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
  if (exceeds_the_machine(bytes)) return nullptr;
  const bool huge = bytes >= kHugePageBytes;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? kHugePageBytes : 64, bytes) != 0) return nullptr;
  if (huge) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

// The host's allocator may say that it has nothing in either way.
void* allocate_from(const HostAllocator& host, size_t bytes, Stream stream) {
  try {
    return host.allocate(bytes, stream);
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace

bool exceeds_the_machine(size_t bytes) {
  struct sysinfo machine{};
  return bytes >= kHugePageBytes && sysinfo(&machine) == 0 &&
         bytes / machine.mem_unit > machine.totalram + machine.totalswap;
}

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

Allocator::Block Allocator::allocate(size_t bytes, Stream stream) {
  if (!is_cached(bytes)) return allocate_new(bytes, stream);
  bytes = bin_bytes(bytes);
  if (Block block = take_cached({stream.handle(), bytes}); block.data != nullptr) return block;
  // Changing shapes leave blocks of sizes that nothing asks for again.
  if (cached_ > 2 * peak_ + kCacheSlackBytes) empty_cache();
  return allocate_new(bytes, stream);
}

Allocator::Block Allocator::reclaim(void* data, size_t bytes, Stream stream) {
  return take_cached({stream.handle(), bin_bytes(bytes)}, data);
}

void Allocator::note_peak() {
  for (int64_t live = live_, peak = peak_; peak < live && !peak_.compare_exchange_weak(peak, live);) {
  }
}

Allocator::Block Allocator::take_cached(Bin bin, void* wanted) {
  const std::scoped_lock lock(mutex_);
  if (is_over_limit()) return {};
  std::erase_if(busy_blocks_, [&](const BusyBlock& busy) {
    if (!busy.last_use.is_over()) return false;
    free_blocks_[busy.bin].push_back(busy.data);
    return true;
  });
  std::vector<void*>& blocks = free_blocks_[bin];
  const auto found = wanted == nullptr ? blocks.rbegin() : std::find(blocks.rbegin(), blocks.rend(), wanted);
  if (found == blocks.rend()) return {};
  void* data = std::exchange(*found, blocks.back());
  blocks.pop_back();
  live_ += static_cast<int64_t>(bin.bytes);
  cached_ -= static_cast<int64_t>(bin.bytes);
  note_peak();
  return {data, source_};
}

Allocator::Block Allocator::allocate_new(size_t bytes, Stream stream) {
  for (const bool is_retry : {false, true}) {
    if (is_retry) {
      // Owners that wait for queued work may hold memory, and Weft's own goes from them into the cache.
      if (device_.is_cuda()) gpu_runtime()->synchronize(device_);
      release_finished_owners();
      empty_cache();
    }
    // Counted first, so that two threads cannot both take the last of the limit.
    live_ += static_cast<int64_t>(bytes);
    const auto uncount = [&](Allocator*) { live_ -= static_cast<int64_t>(bytes); };
    std::unique_ptr<Allocator, decltype(uncount)> counted(this, uncount);
    if (Block block = is_over_limit() ? Block() : try_source(bytes, stream); block.data != nullptr) {
      std::ignore = counted.release();
      note_peak();
      return block;
    }
  }
  fail("allocate", "out of memory on ", device_, ": ", bytes, " bytes were requested",
       has_source_ ? " of the host's allocator" : "", ", with ", live_.load(), " in use",
       limit_ == kNoLimit ? "" : concat(" and a limit of ", limit_.load()));
}

Allocator::Block Allocator::try_source(size_t bytes, Stream stream) {
  Source source;
  if (has_source_) {
    const std::scoped_lock lock(mutex_);
    source = source_;
  }
  if (source == nullptr) return {device_.is_cpu() ? allocate_on_host(bytes) : gpu_runtime()->allocate(device_, bytes)};
  const Block block{allocate_from(*source, bytes, stream), source};
  if (const size_t alignment = device_.is_cpu() ? 16 : 256; reinterpret_cast<uintptr_t>(block.data) % alignment != 0) {
    release(block, bytes);
    fail("allocate", "the host's allocator for ", device_, " gave a block that is not aligned to ", alignment,
         " bytes");
  }
  return block;
}

void Allocator::free(const Block& block, size_t bytes, Stream stream, std::span<const Stream> other_users) noexcept {
  const bool may_cache = is_cached(bytes);
  if (may_cache) bytes = bin_bytes(bytes);
  if (may_cache && put_in_cache(block, {stream.handle(), bytes}, other_users)) return;
  wait_for_users(block.source);
  release(block, bytes);
  live_ -= static_cast<int64_t>(bytes);
}

bool Allocator::put_in_cache(const Block& block, Bin bin, std::span<const Stream> other_users) noexcept try {
  LastUse last_use(other_users);
  const std::scoped_lock lock(mutex_);
  if (block.source != source_) return false;
  if (other_users.empty()) {
    free_blocks_[bin].push_back(block.data);
  } else {
    busy_blocks_.push_back({block.data, bin, std::move(last_use)});
  }
  cached_ += static_cast<int64_t>(bin.bytes);
  live_ -= static_cast<int64_t>(bin.bytes);
  return true;
} catch (const std::exception&) {
  return false;  // CUDA has failed or is shutting down.
}

void Allocator::wait_for_users(const Source& source) const noexcept {
  try {
    if (source != nullptr && device_.is_cuda()) gpu_runtime()->synchronize(device_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): CUDA has failed, so nothing is running
  }
}

void Allocator::release(const Block& block, size_t bytes) const noexcept {
  if (block.source != nullptr) return block.source->free(block.data, bytes);
  device_.is_cpu() ? std::free(block.data) : gpu_runtime()->free(device_, block.data);
}

void Allocator::drain(std::optional<Source> next_source) {
  std::unique_lock lock(mutex_);
  std::map<Bin, std::vector<void*>> bins = std::exchange(free_blocks_, {});
  for (const BusyBlock& busy : std::exchange(busy_blocks_, {})) bins[busy.bin].push_back(busy.data);
  const Source source = source_;
  if (next_source) source_ = *std::move(next_source);
  has_source_ = source_ != nullptr;
  // The host's allocator may call Weft.
  lock.unlock();
  if (!bins.empty()) wait_for_users(source);
  for (const auto& [bin, blocks] : bins) {
    for (void* data : blocks) release({data, source}, bin.bytes);
    cached_ -= static_cast<int64_t>(bin.bytes * blocks.size());
  }
}

void Allocator::set_limit(int64_t bytes) {
  limit_ = bytes;
  if (is_over_limit()) empty_cache();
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
  // An owner may hold one of Weft's own blocks.
  release_finished_owners();
  Allocator::of(device).empty_cache();
}

void set_memory_limit(Device device, std::optional<int64_t> bytes) {
  check_exists("set_memory_limit", device);
  if (bytes && *bytes < 0) fail("set_memory_limit", "the limit cannot be negative, but is ", *bytes);
  flush();
  Allocator::of(device).set_limit(bytes.value_or(Allocator::kNoLimit));
}

void set_allocator(Device device, HostAllocator allocator) {
  check_exists("set_allocator", device);
  const bool is_given = allocator.allocate != nullptr;
  if (is_given != (allocator.free != nullptr)) fail("set_allocator", "expected both allocate and free, or neither");
  flush();
  Allocator::of(device).set_source(is_given ? std::make_shared<HostAllocator>(std::move(allocator)) : nullptr);
}

}  // namespace weft
