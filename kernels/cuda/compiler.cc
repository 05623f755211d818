#include "weft/kernels/cuda/compiler.h"

#include <nvrtc.h>

#include <array>
#include <memory>

#include "weft/core/error.h"
#include "weft/kernels/disk_cache.h"

namespace weft::kernels::cuda {
namespace {

void check(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) fail("nvrtc", nvrtcGetErrorString(status));
}

std::string compile(const std::string& source, const std::array<const char*, 4>& flags) {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "weft_kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
  const auto fetch = [&](auto get_size, auto get_text) {
    size_t size = 0;
    check(get_size(program, &size));
    std::string text(size, '\0');
    check(get_text(program, text.data()));
    return text;
  };
  if (nvrtcCompileProgram(program, static_cast<int>(flags.size()), flags.data()) != NVRTC_SUCCESS) {
    fail("nvrtc", "a kernel did not compile:\n", fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str());
  }
  return fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

}  // namespace

std::string compile_to_cubin(const std::string& source, int architecture) {
  const std::string target = concat("--gpu-architecture=sm_", architecture);
  // Without contraction, a value is the same in whichever kernel computes it, so x == amax(x) holds after fusion.
  // NVRTC 13.0 has no C++23, so the headers that it shares with the host keep to C++20.
  const std::array flags = {target.c_str(), "--std=c++20", "--fmad=false", "--device-as-default-execution-space"};
  int major = 0, minor = 0;
  check(nvrtcVersion(&major, &minor));
  std::string key = concat("nvrtc ", major, '.', minor);
  for (const char* flag : flags) key += concat(' ', flag);
  key += '\n' + source;

  const DiskCache cache(DiskCache::default_folder());
  if (std::optional<std::string> cubin = cache.read(key)) return *std::move(cubin);
  std::string cubin = compile(source, flags);
  cache.write(key, cubin);
  return cubin;
}

}  // namespace weft::kernels::cuda
