#pragma once

#include <mutex>
#include <string_view>

#include "weft/core/cuda/runtime.h"

namespace weft::kernels::cuda {

// One source's kernels on one GPU, compiled and loaded on first use.
class Library {
 public:
  explicit Library(Device device) : device_(device) {}
  // Waits for the device, which may still be running them.
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  // Every call gives the same source, which is too long to keep.
  cudaLibrary_t load(std::string_view source);

 private:
  Device device_;
  std::once_flag once_;
  cudaLibrary_t library_ = nullptr;
};

}  // namespace weft::kernels::cuda
