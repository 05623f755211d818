#pragma once

#include <future>
#include <memory>

#include "weft/dist/cuda/nccl_api.h"
#include "weft/dist/cuda/progress.h"
#include "weft/dist/health.h"

namespace weft::dist::cuda {

// A non-blocking NCCL communicator with a watchdog thread. When the world fails or a collective outlasts the timeout,
// the thread aborts it, which ends its kernels and so frees a host that is waiting for the GPU.
class Communicator {
 public:
  // The first call() makes the communicator.
  Communicator(Device device, std::shared_ptr<Health> health);
  // Lets the queued collectives finish first.
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // Makes one NCCL call, and waits until NCCL has queued its work. Throws if the world has failed, or does meanwhile.
  void call(const std::function<ncclResult_t(ncclComm_t&)>& function);
  // Which the GPU must update around each collective.
  Progress* progress() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
  std::future<void> closed_;
};

}  // namespace weft::dist::cuda
