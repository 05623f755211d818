#include "weft/kernels/cuda/kernel.h"

#include <algorithm>
#include <format>
#include <limits>
#include <locale>
#include <map>

#include "weft/core/cuda/runtime.h"
#include "weft/core/recent_cache.h"
#include "weft/kernels/cuda/graph.h"
#include "weft/kernels/cuda/library.h"
#include "weft/kernels/prelude_source.h"
#include "weft/kernels/source_launch.h"

namespace weft::kernels::cuda {
namespace {

using weft::cuda::check;

// The device's index, and the source.
using LibraryKey = std::pair<int, std::string>;

// One that this drops stays loaded while an executable has it. Neither cache is destroyed: CUDA may be gone by then.
std::shared_ptr<Library> own_library(Device device, const std::string& source) {
  static auto& recent = *new RecentCache<LibraryKey, Library>(4096);
  return recent.keep({device.index(), source.substr(sizeof embedded::kPrelude - 1)}, std::make_shared<Library>(device));
}

// These stay loaded, since a graph that launches one holds no reference to it.
Library& users_library(Device device, std::string_view source) {
  static auto& all = *new std::map<LibraryKey, Library>;
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return all.try_emplace({device.index(), std::string(source)}, device).first->second;
}

}  // namespace

std::string kernel_source(std::string_view name, std::string_view definitions, std::string_view args_type,
                          std::string_view body, int threads, int blocks_per_multiprocessor) {
  // Users name their own ops, with any text.
  std::string identifier(name);
  std::ranges::replace_if(identifier, [](char c) { return !std::isalnum(c, std::locale::classic()); }, '_');
  const std::string bounds =
      blocks_per_multiprocessor > 0 ? concat(threads, ", ", blocks_per_multiprocessor) : concat(threads);
  return std::format(
      "{}{}\nnamespace weft {{\n"
      "extern \"C\" __global__ __launch_bounds__({}) void weft_{}(const __grid_constant__ {} args) {{\n"
      "wait_for_previous_kernel();\n{}\n}}\n}}\n",
      embedded::kPrelude, definitions, bounds, identifier, args_type, body);
}

Kernel::Kernel(Device device, const std::string& source, int threads)
    : library_(own_library(device, source)),
      threads_(threads),
      overlaps_previous_(weft::cuda::describe(device).architecture >= 90) {
  const weft::cuda::DeviceGuard guard(device);
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryEnumerateKernels(&kernel, 1, library_->load(source)), "load kernel");
  handle_ = kernel;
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
  // The first launch takes memory for the code.
  making_room(stream.device(), [&] { check(cudaLaunchKernelExC(&config, handle_, &parameter), "launch"); });
}

void launch_source(Stream stream, const SourceLaunch& launch, std::span<const Argument> arguments) {
  const char* op = launch.function;
  const weft::cuda::DeviceGuard guard(stream.device());
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, users_library(stream.device(), launch.source).load(launch.source), op),
        concat("find extern \"C\" __global__ ", op));
  // CUDA would copy as many bytes as the kernel wants, whatever was given.
  std::vector<void*> addresses;
  for (size_t offset = 0, bytes = 0; addresses.size() <= arguments.size();) {
    const size_t position = addresses.size();
    if (cudaFuncGetParamInfo(kernel, position, &offset, &bytes) != cudaSuccess) bytes = 0;
    const size_t given = position < arguments.size() ? arguments[position].bytes : 0;
    cudaGetLastError();
    if (bytes != given) fail(op, "parameter ", position, " has ", bytes, " bytes, but its argument has ", given);
    addresses.push_back(given > 0 ? const_cast<void*>(arguments[position].address) : nullptr);
  }
  if (launch.blocks < 0 || launch.blocks > std::numeric_limits<int32_t>::max())
    fail(op, "a kernel cannot have ", launch.blocks, " blocks");
  if (launch.blocks == 0) return;
  check(cudaLaunchKernel(kernel, dim3(launch.blocks), dim3(launch.threads), addresses.data(), launch.shared_bytes,
                         weft::cuda::native(stream)),
        op);
}

}  // namespace weft::kernels::cuda
