#pragma once

// Keeping memory until the GPU has finished with it, without making the host wait.

#include <memory>
#include <span>
#include <vector>

#include "weft/core/host_stream.h"

namespace weft {

// The work that Weft has queued so far on some streams of GPUs.
class LastUse {
 public:
  explicit LastUse(std::span<const Stream> streams);

  bool is_over() const;

 private:
  std::vector<SharedEvent> ends_;
};

// Keeps `owner` until that work is over and a later call finds it so.
void release_after(std::span<const Stream> streams, std::shared_ptr<const void> owner) noexcept;
// Drops all the owners whose work is over.
void release_finished_owners();
// Whether this thread is dropping such owners, at a time that the host program did not choose.
bool is_releasing_owners();

}  // namespace weft
