#pragma once

#include <nccl.h>

#include <string>

namespace weft::dist::cuda {

// NCCL is loaded on first use. So a program that joins no other GPU needs none, and a host's own copy is the one used.
struct NcclApi {
  decltype(&ncclGetUniqueId) get_unique_id;
  decltype(&ncclCommInitRankConfig) init_rank;
  decltype(&ncclCommSplit) split;
  decltype(&ncclCommUserRank) rank;
  decltype(&ncclCommCount) count;
  decltype(&ncclCommCuDevice) device;
  decltype(&ncclCommGetAsyncError) get_async_error;
  decltype(&ncclCommFinalize) finalize;
  decltype(&ncclCommDestroy) destroy;
  decltype(&ncclCommAbort) abort;
  decltype(&ncclAllReduce) all_reduce;
  decltype(&ncclBroadcast) broadcast;
  decltype(&ncclAllGather) all_gather;
  decltype(&ncclGetErrorString) error_string;
  decltype(&ncclGetLastError) last_error;
};

// Throws if the library or one of the functions is missing.
const NcclApi& nccl();

// For messages.
std::string describe(ncclResult_t status);

// With which no call waits for another rank.
ncclConfig_t nonblocking_config();

}  // namespace weft::dist::cuda
