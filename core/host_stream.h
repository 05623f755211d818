#pragma once

// The host program may destroy a stream of its own whenever no StreamGuard holds it, and CUDA may then give the handle
// to a new stream. So each guard leaves an event behind, which stands in for the stream until the next one begins.

#include <memory>

#include "weft/core/stream.h"

namespace weft {

// A GpuRuntime::Event that is destroyed with its last copy.
using SharedEvent = std::shared_ptr<void>;

// One that follows what a GPU's stream holds now.
SharedEvent new_event(Stream stream);

// Marks a stream as one that Weft made and never destroys. The next three functions ignore those.
void note_own_stream(Stream stream);
// Orders the stream after all that Weft has queued under its handle, by which blocks, plans and handles are cached.
void begin_guard(Stream stream);
void end_guard(Stream stream) noexcept;
// For a stream that exists now, on which work may be queued outside a guard.
void note_work(Stream stream);

// Whether it is the host's, and no guard holds it.
bool may_be_destroyed(Stream stream);
// Whether, besides, all that Weft queued on it has run. What Weft keeps for it can then go.
bool is_retired(Stream stream);

// An event that follows all the work that Weft has queued on a GPU's stream, even one that no longer exists. It may
// be null if the stream is retired.
SharedEvent end_of_work(Stream stream);

}  // namespace weft
