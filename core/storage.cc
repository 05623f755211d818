#include "weft/core/storage.h"

#include <algorithm>
#include <mutex>

#include "weft/core/allocator.h"
#include "weft/core/error.h"

namespace weft {

Storage::~Storage() {
  if (data_ != nullptr && data_ != within_.data() && owner_ == nullptr)
    Allocator::of(device_).free(data_, bytes_, home_, other_users_);
}

void Storage::prefer(std::byte* block, Stream stream) {
  if (data_ != nullptr || block == nullptr || device_.is_cpu() ||
      !Allocator::of(device_).reclaim(block, bytes_, stream))
    return;
  data_ = block;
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
    data_ = static_cast<std::byte*>(Allocator::of(device_).allocate(bytes_, home_));
  }
  if (device_.is_cpu() || stream == home_) return;
  // Threads may read one tensor, each on its own stream.
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (std::ranges::find(other_users_, stream) == other_users_.end()) other_users_.push_back(stream);
}

}  // namespace weft
