#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "weft/core/tensor.h"

// NCCL's ncclComm_t points to one.
struct ncclComm;  // NOLINT(readability-identifier-naming)

namespace weft::dist {

class Channel;

// Any std::chrono duration converts to it.
using Seconds = std::chrono::duration<double>;

// How this rank joins.
struct WorldOptions {
  // For a command line: as Device::parse, except that "" and "cuda" leave each rank its own GPU.
  static WorldOptions on(std::string_view device);

  // Where this rank's tensors are. By default, the GPU of its number on its machine, or the CPU if there is no GPU.
  std::optional<Device> device;
  // How long a rank waits for the others, when connecting and in each collective.
  Seconds timeout = std::chrono::minutes(10);
};

// How all_reduce combines the ranks' values.
enum class ReduceOp : uint8_t { kSum, kMean, kMin, kMax };

// The processes of a job, joined by NCCL if their tensors are on GPUs and by MPI if they are on the CPU. Copies share
// the connection, which one thread may use at a time.
//
// Every rank must make the same calls in the same order, with equal shapes and dtypes. They work inside compile(), and
// are not differentiable. If a rank dies or keeps the others waiting past the timeout, they throw: at once on the CPU,
// and on a GPU at the next collective or host read. After that, every collective throws.
class World {
 public:
  // Joins the job that torchrun, mpirun or srun started. Without a launcher, this is a world of one.
  explicit World(const WorldOptions& options = {});
  // The ranks and the GPU of the host's communicator. Weft works on a duplicate, and leaves the original alone.
  static World from_nccl(ncclComm* communicator, Seconds timeout = WorldOptions().timeout);
  // The same for MPI_Comm_c2f(communicator), a form that is an int in every MPI.
  static World from_mpi(int communicator, const WorldOptions& options = {});

  // This process's number, from 0 to size() - 1.
  int rank() const;
  // The number of processes.
  int size() const;
  // Where the tensors of collectives must be.
  Device device() const;
  // Replaces the timeout, for instance by a shorter one after a slow start.
  void set_timeout(Seconds timeout) const;

  // Replaces the tensor's values by their combination over all ranks, and returns it.
  Tensor all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::kSum) const;
  // Replaces the tensor's values by those of rank `root`, and returns it.
  Tensor broadcast(const Tensor& tensor, int root = 0) const;
  // Every rank's tensor, stacked along a new first dimension.
  Tensor all_gather(const Tensor& tensor) const;
  // Waits on the host until every rank has called this, and has finished the work before it on its current stream.
  void barrier() const;

  // For the rest of this package.
  Channel& channel() const { return *channel_; }

 private:
  explicit World(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  std::shared_ptr<Channel> channel_;
};

}  // namespace weft::dist
