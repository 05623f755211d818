#include "weft/profile/nvtx.h"

#if WEFT_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace weft::profiling {

#if WEFT_CUDA
NvtxRange::NvtxRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
NvtxRange::~NvtxRange() { nvtxRangePop(); }
#else
NvtxRange::NvtxRange(const std::string& /*name*/) {}
NvtxRange::~NvtxRange() = default;
#endif

}  // namespace weft::profiling
