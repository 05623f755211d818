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
  int64_t blocks;
  int threads = 256;
  size_t shared_bytes = 0;
};

struct Argument {
  const void* address;
  size_t bytes;
};

namespace cuda {
void launch_source(Stream stream, const SourceLaunch& launch, std::span<const Argument> arguments);
}

}  // namespace weft::kernels
