#pragma once

#include <memory>
#include <vector>

#include "weft/core/stream.h"
#include "weft/core/tensor.h"

namespace weft::io {

// A batch whose GPU work may still be running.
struct PendingBatch {
  std::vector<Tensor> tensors;
  // The streams that compute them.
  std::vector<Stream> producers;
  // The event after their upload, if they had one.
  std::shared_ptr<void> uploaded;
};

// Copies batches from the host to a GPU through pinned memory, on a side stream. It never synchronizes a stream, so it
// leaves the device's pending fault to the code that caused it.
class Uploader {
 public:
  // Threads may use different slots at once.
  Uploader(Device device, size_t slots);
  ~Uploader();
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;

  // Replaces the batch's CPU tensors, and starts their copies. It waits for the slot's previous ones first.
  void start(PendingBatch& batch, size_t slot_number);
  // Makes the batch ready for this thread's stream. The host does not wait.
  void hand_over(const PendingBatch& batch) const;

 private:
  struct Slot {
    std::shared_ptr<void> pinned;
    size_t capacity = 0;
    std::shared_ptr<void> last_read;
  };

  Stream stream_;
  std::vector<Slot> slots_;
};

}  // namespace weft::io
