#include "weft/kernels/cuda/library.h"

#include "weft/core/gpu_runtime.h"
#include "weft/kernels/cuda/compiler.h"

namespace weft::kernels::cuda {

Library::~Library() {
  if (library_ == nullptr) return;
  try {
    const std::scoped_lock lock(weft::cuda::capture_mutex());
    gpu_runtime()->synchronize(device_);
    weft::cuda::check(cudaLibraryUnload(library_), "unload kernel");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): CUDA has failed or is shutting down
  }
}

cudaLibrary_t Library::load(std::string_view source) {
  std::call_once(once_, [&] {
    const std::string cubin = compile_to_cubin(std::string(source), weft::cuda::describe(device_).architecture);
    making_room(device_, [&] {
      weft::cuda::check(cudaLibraryLoadData(&library_, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
                        "load kernel");
    });
  });
  return library_;
}

}  // namespace weft::kernels::cuda
