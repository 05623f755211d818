#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "weft/core/stream.h"

namespace weft {

struct HostAllocator;

// The bytes behind a tensor and its views. It gets its memory when first used, so that a recorded intermediate
// which never runs never has any.
class Storage {
 public:
  // Memory of its own, from the device's allocator.
  Storage(Device device, size_t bytes) : device_(device), bytes_(bytes) {}
  // Host memory that `owner` keeps alive and that nothing else uses, such as a mapped file.
  Storage(std::byte* data, size_t bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), data_(data), owner_(std::move(owner)) {}
  // Wraps memory of the host program's. The owner, if any, is kept until the work that uses the memory has run.
  Storage(Device device, std::byte* data, size_t bytes, std::shared_ptr<const void> owner, bool is_read_only);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  Device device() const { return device_; }
  size_t bytes() const { return bytes_; }

  // The memory, which stays valid until the work that `stream` is given has run. Null if there are no bytes.
  std::byte* use_on(Stream stream) {
    check_usable(nullptr);
    if (data_ == nullptr || stream.handle() != home_.handle()) begin_use(stream);
    return data_;
  }

  // Keeps the memory, if it has any, valid for the work that `stream` is given.
  void note_user(Stream stream);

  bool has_memory() const { return data_ != nullptr; }
  // Where the memory is, for comparing and for alignment. It is 0 until there is some, which will be fully aligned.
  uintptr_t address() const { return reinterpret_cast<uintptr_t>(data_); }
  // Takes this block as its memory, if it has none yet and the block is free.
  void prefer(std::byte* block, Stream stream);

  // Whether it is `other`, or has bytes in common with it, as wrapped memory can.
  bool overlaps(const Storage& other) const {
    return this == &other || ((is_wrapped_ || other.is_wrapped_) && has_memory() && other.has_memory() &&
                              address() < other.address() + other.bytes_ && other.address() < address() + bytes_);
  }
  // Whether it wraps const memory.
  bool is_read_only() const { return is_read_only_; }
  // Whether the host program may read or write it at any time, because it is wrapped or exported.
  bool is_shared() const { return is_wrapped_ || exports_.load(std::memory_order_relaxed) > 0; }
  void count_exports(int change) { exports_ += change; }

  // The recording that has yet to write it, if any.
  const void* pending() const { return pending_.load(std::memory_order_acquire); }
  void set_pending(const void* recording) { pending_.store(recording, std::memory_order_release); }
  // For good, because the recording failed.
  void mark_lost() { set_pending(this); }
  // Throws if the values are lost, or wait on a recording other than this one.
  void check_usable(const void* recording) const {
    if (const void* writer = pending(); writer != nullptr && writer != recording) refuse_use();
  }

  // Counts writes, so that autograd can tell that a saved tensor has changed.
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void mark_written() { version_.store(version() + 1, std::memory_order_relaxed); }
  // For when the values of that version have been put back.
  void restore_version(uint64_t version) { version_.store(version, std::memory_order_relaxed); }

 private:
  void begin_use(Stream stream);
  [[noreturn]] void refuse_use() const;

  Device device_;
  size_t bytes_;
  std::byte* data_ = nullptr;
  bool is_wrapped_ = false, is_read_only_ = false;
  std::atomic<int> exports_ = 0;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const HostAllocator> source_;
  // Wrapped memory has no home, so all its streams are other users.
  Stream home_;
  std::vector<Stream> other_users_;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<const void*> pending_ = nullptr;
  // Tiny CPU tensors live here, which saves them an allocation.
  alignas(16) std::array<std::byte, 128> within_;
};

}  // namespace weft
