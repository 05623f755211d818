#pragma once

// What NCCL and MPI have in common.

#include <memory>
#include <optional>
#include <string>

#include "weft/core/stream.h"
#include "weft/dist/health.h"

namespace weft::dist {

// A process's place in a world.
struct Member {
  int rank = 0, size = 1;
  Device device;
};

// One collective on dense memory. All but kAllGather work in place.
struct Exchange {
  enum class Kind : uint8_t { kSum, kMin, kMax, kBroadcast, kAllGather };

  Kind kind;
  // An integer or floating type, and on the CPU not a half type.
  DType dtype;
  // Of each rank's input.
  int64_t count;
  int root = 0;
  const void* input = nullptr;
  void* output = nullptr;
  // On a GPU, it gets 1 if the world had failed by the end, which makes the output meaningless.
  int32_t* status = nullptr;
};

class Transport {
 public:
  virtual ~Transport() = default;

  virtual Member member() const = 0;
  // Called as each collective is submitted, even into a recording. Throws if the world has failed.
  virtual void admit() = 0;
  // On a GPU, this only queues the work.
  virtual void run(const Exchange& exchange, Stream stream) = 0;
};

// Whether this build has each library.
bool has_mpi();
bool has_nccl();

// On a duplicate of the communicator, or of MPI_COMM_WORLD.
std::shared_ptr<Transport> connect_mpi(std::optional<int> communicator, const std::shared_ptr<Health>& health);

// The ranks meet through `mpi`, or if that is null at rank 0's `address`, which is "host:port".
std::shared_ptr<Transport> connect_nccl(Member member, Transport* mpi, const std::string& address,
                                        const std::shared_ptr<Health>& health);
// On a duplicate of the communicator.
std::shared_ptr<Transport> adopt_nccl(ncclComm* communicator, const std::shared_ptr<Health>& health);

}  // namespace weft::dist
