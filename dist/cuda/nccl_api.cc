#include "weft/dist/cuda/nccl_api.h"

#include <dlfcn.h>

#include <cstdlib>

#include "weft/core/error.h"

namespace weft::dist::cuda {
namespace {

template <class Function>
Function find(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) fail("World", "the NCCL library is too old: it lacks ", name);
  return reinterpret_cast<Function>(symbol);
}

NcclApi load() {
  // Registering a graph's buffers is itself a collective, but each rank captures its graphs when its own cache says so.
  setenv("NCCL_GRAPH_REGISTER", "0", /*replace=*/0);
  void* library = dlopen("libnccl.so.2", RTLD_NOW);
  if (library == nullptr) library = dlopen(WEFT_NCCL_FOLDER "/libnccl.so.2", RTLD_NOW);
  if (library == nullptr) fail("World", "cannot load NCCL; add its folder to LD_LIBRARY_PATH: ", dlerror());
#define WEFT_FIND(function) find<decltype(&(function))>(library, #function)
  return {.get_unique_id = WEFT_FIND(ncclGetUniqueId),
          .init_rank = WEFT_FIND(ncclCommInitRankConfig),
          .split = WEFT_FIND(ncclCommSplit),
          .rank = WEFT_FIND(ncclCommUserRank),
          .count = WEFT_FIND(ncclCommCount),
          .device = WEFT_FIND(ncclCommCuDevice),
          .get_async_error = WEFT_FIND(ncclCommGetAsyncError),
          .finalize = WEFT_FIND(ncclCommFinalize),
          .destroy = WEFT_FIND(ncclCommDestroy),
          .abort = WEFT_FIND(ncclCommAbort),
          .all_reduce = WEFT_FIND(ncclAllReduce),
          .broadcast = WEFT_FIND(ncclBroadcast),
          .all_gather = WEFT_FIND(ncclAllGather),
          .error_string = WEFT_FIND(ncclGetErrorString),
          .last_error = WEFT_FIND(ncclGetLastError)};
#undef WEFT_FIND
}

}  // namespace

const NcclApi& nccl() {
  static const NcclApi api = load();
  return api;
}

std::string describe(ncclResult_t status) {
  return concat("NCCL failed: ", nccl().error_string(status), ". ", nccl().last_error(nullptr));
}

ncclConfig_t nonblocking_config() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  return config;
}

}  // namespace weft::dist::cuda
