#pragma once

// The host program may destroy a stream of its own whenever no StreamGuard holds it, and CUDA may then give the handle
// to a new stream. So each guard leaves an event behind, which stands in for the stream until the next one begins.

#include <memory>

#include "weft/core/stream.h"

namespace weft {

// A GpuRuntime::Event that is destroyed with its last copy.
using SharedEvent = std::shared_ptr<void>;

// Marks a stream as the host's. The next three functions ignore all others.
void note_host_stream(Stream stream);
// Orders the stream after all that Weft has queued under its handle, by which blocks, plans and handles are cached.
void begin_guard(Stream stream);
void end_guard(Stream stream) noexcept;
// For work that may be queued outside a guard, which that guard's event does not cover.
void note_work(Stream stream);

// Whether it is the host's, and no guard holds it.
bool may_be_destroyed(Stream stream);

// An event that follows all the work that Weft has queued on a GPU's stream, even one that no longer exists.
SharedEvent end_of_work(Stream stream);

}  // namespace weft
