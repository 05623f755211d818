#include "weft/core/gpu_runtime.h"

namespace weft {

GpuRuntime* gpu_runtime() { return nullptr; }

}  // namespace weft
