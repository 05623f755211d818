#pragma once

// Sharing tensors with other libraries through DLPack 1.x, without a copy. weft/weft.h does not include this.

#include <dlpack/dlpack.h>

#include <optional>

#include "weft/core/stream.h"
#include "weft/core/tensor.h"

namespace weft {

// A tensor on the producer's memory. It always takes `managed` over, even if it throws, and calls the deleter once no
// tensor and no queued work uses the memory. The current stream waits for `producer`, the stream that is computing
// the values; without one, they must be ready for the current stream.
Tensor from_dlpack(DLManagedTensorVersioned* managed, std::optional<Stream> producer = {});

// The tensor's elements, without history, for use on `consumer`, which is by default the current stream. The caller
// must call the deleter, before that stream is destroyed. Until then the memory is not reused.
[[nodiscard]] DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, std::optional<Stream> consumer = {});

}  // namespace weft
