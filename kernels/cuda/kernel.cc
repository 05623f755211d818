#include "weft/kernels/cuda/kernel.h"

#include <format>
#include <limits>

#include "weft/core/cuda/runtime.h"
#include "weft/kernels/cuda/compiler.h"
#include "weft/kernels/cuda/graph.h"
#include "weft/kernels/prelude_source.h"

namespace weft::kernels::cuda {
namespace {

using weft::cuda::check;

cudaKernel_t load(const std::string& source, int architecture) {
  struct Entry {
    std::once_flag once;
    cudaKernel_t kernel = nullptr;
  };
  static auto& entries = *new std::map<std::pair<int, std::string>, Entry>;
  static constinit std::mutex mutex;
  std::unique_lock lock(mutex);
  // The prelude is the same for all.
  Entry& entry = entries[{architecture, source.substr(sizeof embedded::kPrelude - 1)}];
  lock.unlock();
  std::call_once(entry.once, [&] {
    const std::string cubin = compile_to_cubin(source, architecture);
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0), "load kernel");
    check(cudaLibraryEnumerateKernels(&entry.kernel, 1, library), "load kernel");
  });
  return entry.kernel;
}

}  // namespace

std::string kernel_source(std::string_view name, std::string_view definitions, std::string_view args_type,
                          std::string_view body, int threads) {
  return std::format(
      "{}{}\nnamespace weft {{\n"
      "extern \"C\" __global__ __launch_bounds__({}) void weft_{}(const __grid_constant__ {} args) {{\n"
      "wait_for_previous_kernel();\n{}\n}}\n}}\n",
      embedded::kPrelude, definitions, threads, name, args_type, body);
}

Kernel::Kernel(Device device, const std::string& source, int threads) : threads_(threads) {
  const weft::cuda::DeviceGuard guard(device);
  const int architecture = weft::cuda::describe(device).architecture;
  handle_ = load(source, architecture);
  overlaps_previous_ = architecture >= 90;
}

void Kernel::launch(Stream stream, int64_t blocks, const void* args) const {
  if (blocks == 0) return;
  if (blocks > std::numeric_limits<int32_t>::max()) fail("launch", "a kernel cannot have ", blocks, " blocks");
  const weft::cuda::DeviceGuard guard(stream.device());
  cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = dim3(blocks),
                                  .blockDim = dim3(threads_),
                                  .stream = weft::cuda::native(stream),
                                  .attrs = &overlap,
                                  .numAttrs = overlaps_previous_ ? 1U : 0U};
  void* parameter = const_cast<void*>(args);
  if (KernelTap* tap = KernelTap::current()) return tap->launch(config, handle_, &parameter);
  check(cudaLaunchKernelExC(&config, handle_, &parameter), "launch");
}

}  // namespace weft::kernels::cuda
