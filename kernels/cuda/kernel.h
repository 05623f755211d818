#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "weft/core/dtype.h"
#include "weft/core/stream.h"

namespace weft::kernels::cuda {

// The name of a dtype's element type in kernel source.
constexpr std::string_view type_name(DType dtype) {
  constexpr std::array<std::string_view, kAllDTypes.size()> kNames = {"bool",
                                                                      "unsigned char",
                                                                      "int",
                                                                      "int64",
                                                                      "Float16",
                                                                      "BFloat16",
                                                                      "float",
                                                                      "double",
                                                                      "math::Complex<float>",
                                                                      "math::Complex<double>"};
  return kNames[static_cast<size_t>(dtype)];
}

// A whole program for NVRTC: scalar_math.h and prelude.cuh, then `definitions`, then a kernel of `threads` threads
// per block that runs `body` in namespace weft, with its one parameter, an `args_type`, named `args`. Unless
// the last argument is 0, it uses few enough registers for that many blocks to run at once.
std::string kernel_source(std::string_view name, std::string_view definitions, std::string_view args_type,
                          std::string_view body, int threads, int blocks_per_multiprocessor = 0);

class Library;

// A kernel that is compiled when first asked for.
class Kernel {
 public:
  // From the result of kernel_source().
  Kernel(Device device, const std::string& source, int threads);

  void launch(Stream stream, int64_t blocks, const void* args) const;

 private:
  std::shared_ptr<Library> library_;
  void* handle_;
  int threads_;
  bool overlaps_previous_;
};

}  // namespace weft::kernels::cuda
