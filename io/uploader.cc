#include "weft/io/uploader.h"

#include <chrono>
#include <thread>

#include "weft/core/gpu_runtime.h"
#include "weft/core/host_stream.h"
#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/core/transfer.h"

namespace weft::io {
namespace {

constexpr size_t kAlignment = 256;

size_t staged_bytes(const Tensor& tensor) {
  return tensor.device().is_cpu() ? (bytes_of(tensor) + kAlignment - 1) / kAlignment * kAlignment : 0;
}

// Sleeping leaves the core to the other workers, where CUDA's own wait would spin.
void wait_on_host(const std::shared_ptr<void>& event) {
  while (event != nullptr && !gpu_runtime()->has_happened(event.get()))
    std::this_thread::sleep_for(std::chrono::microseconds(20));
}

}  // namespace

Uploader::Uploader(Device device, size_t slots) : stream_(Stream::side(device)), slots_(slots) {}

Uploader::~Uploader() {
  for (const Slot& slot : slots_) wait_on_host(slot.last_read);
}

void Uploader::start(PendingBatch& batch, size_t slot_number) {
  size_t needed = 0;
  for (const Tensor& tensor : batch.tensors) needed += staged_bytes(tensor);
  Slot& slot = slots_[slot_number];
  wait_on_host(slot.last_read);
  if (needed > slot.capacity) {
    // Replacing pinned memory stalls the GPU, so batches that have once grown get room to grow on.
    const size_t capacity = std::max(needed, 2 * slot.capacity);
    slot.pinned = gpu_runtime()->allocate_pinned(stream_.device(), capacity);
    slot.capacity = capacity;
  }

  auto* staged = static_cast<std::byte*>(slot.pinned.get());
  for (Tensor& tensor : batch.tensors) {
    if (tensor.device().is_cuda()) continue;
    const Tensor host = tensor.contiguous();
    tensor = allocate("DataLoader", host.sizes(), host.dtype(), stream_.device());
    if (host.numel() == 0) continue;
    read_bytes(host, staged);
    // The first use takes memory from the side stream's pool, which no other stream can still be using.
    gpu_runtime()->copy(address_of(tensor, stream_), staged, bytes_of(host), stream_);
    // After each copy, so that the slot is guarded even if the next tensor throws.
    slot.last_read = new_event(stream_);
    batch.uploaded = slot.last_read;
    staged += staged_bytes(host);
  }
}

void Uploader::hand_over(const PendingBatch& batch) const {
  if (batch.uploaded == nullptr) return;
  const Stream consumer = Stream::current(stream_.device());
  // Later uploads wait for the steps before this batch's, and overlap its own. Otherwise a host that runs far ahead
  // of the GPU would fill the GPU's memory with batches.
  stream_.wait(consumer);
  gpu_runtime()->wait(consumer, batch.uploaded.get());
}

}  // namespace weft::io
