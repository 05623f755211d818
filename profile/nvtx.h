#pragma once

#include <string>

namespace weft::profiling {

// A range on this thread's row in Nsight. It does nothing if no tool is attached, or in a CPU-only build.
class NvtxRange {
 public:
  explicit NvtxRange(const std::string& name);
  ~NvtxRange();
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
};

}  // namespace weft::profiling
