#pragma once

#include <string>
#include <vector>

#include "weft/kernels/cuda/geometry.h"
#include "weft/kernels/cuda/parameters.h"

namespace weft::kernels::cuda {

// One launch of a program.
struct GeneratedKernel {
  // Equal for two kernels that differ only in their parameters.
  std::string declarations, body;
  Parameters parameters;
  int threads;
  int64_t blocks;
  int blocks_per_multiprocessor;
};

struct Generated {
  // One, unless a reduction is split over blocks and more work must wait for it.
  std::vector<GeneratedKernel> kernels;
  size_t workspace_bytes = 0, counter_bytes = 0;
};

Generated generate(const Program& program, const Target& target);

// The text for NVRTC. With several segments (a power of two), one launch does the work of that many sets of parameters:
// its argument is each segment's first block, as 8-byte words, and then each segment's parameters.
std::string source_of(const char* name, const GeneratedKernel& kernel, int segments);

}  // namespace weft::kernels::cuda
