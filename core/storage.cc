#include "weft/core/storage.h"

#include <algorithm>
#include <mutex>

#include "weft/core/allocator.h"
#include "weft/core/error.h"

namespace weft {

Storage::Storage(Device device, std::byte* data, size_t bytes, std::shared_ptr<const void> owner, bool is_read_only)
    : device_(device),
      bytes_(bytes),
      data_(bytes > 0 ? data : nullptr),
      is_wrapped_(true),
      is_read_only_(is_read_only),
      owner_(std::move(owner)) {}

Storage::~Storage() {
  if (data_ == nullptr || data_ == within_.data()) return;
  if (!is_wrapped_ && owner_.use_count() == 0) {
    Allocator::of(device_).free({data_, std::move(source_)}, bytes_, home_, other_users_);
  } else if (owner_.use_count() > 0 && !other_users_.empty()) {
    release_after(other_users_, std::move(owner_));
  }
}

void Storage::prefer(std::byte* block, Stream stream) {
  if (data_ != nullptr || block == nullptr || device_.is_cpu()) return;
  auto [data, source] = Allocator::of(device_).reclaim(block, bytes_, stream);
  if (data == nullptr) return;
  data_ = block;
  source_ = std::move(source);
  home_ = stream;
}

void Storage::refuse_use() const {
  fail("compile", pending() == this
                      ? "the tensor has no values, because the compiled call that was to compute it failed"
                      : "the tensor is used before another thread's compiled call has computed it");
}

void Storage::begin_use(Stream stream) {
  if (bytes_ == 0) return;
  if (data_ == nullptr && device_.is_cpu() && bytes_ <= within_.size()) data_ = within_.data();
  if (data_ == nullptr) {
    home_ = stream.device() == device_ ? stream : Stream::current(device_);
    auto [data, source] = Allocator::of(device_).allocate(bytes_, home_);
    data_ = static_cast<std::byte*>(data);
    source_ = std::move(source);
  }
  note_user(stream);
}

void Storage::note_user(Stream stream) {
  if (device_.is_cpu() || stream == home_) return;
  note_work(stream);
  // Threads may read one tensor, each on its own stream.
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (std::ranges::contains(other_users_, stream)) return;
  std::erase_if(other_users_, is_retired);
  other_users_.push_back(stream);
}

}  // namespace weft
