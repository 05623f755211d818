#pragma once

#include <span>
#include <string_view>

#include "weft/core/stream.h"

namespace weft::kernels {

// A user's kernel as CUDA C++, which NVRTC compiles on first use. It can include no headers.
struct SourceLaunch {
  std::string_view source;
  // An extern "C" __global__ function in it.
  const char* function;
  // A one-dimensional grid, the threads in each block, and each block's dynamic shared memory.
  int64_t blocks;
  int threads = 256;
  size_t shared_bytes = 0;
};

// One of the kernel's parameters, in host memory.
struct Argument {
  const void* address;
  size_t bytes;
};

namespace cuda {
// What KernelCall::launch() calls.
void launch_source(Stream stream, const SourceLaunch& launch, std::span<const Argument> arguments);
}  // namespace cuda

}  // namespace weft::kernels
