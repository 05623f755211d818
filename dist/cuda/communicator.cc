#include "weft/dist/cuda/communicator.h"

#include <cstdlib>
#include <exception>
#include <thread>
#include <utility>

#include "weft/core/cuda/runtime.h"
#include "weft/core/gpu_runtime.h"

namespace weft::dist::cuda {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kWatchPeriod(10);
// How long a destructor waits for NCCL to release an aborted communicator, and a sound one.
constexpr Seconds kAbortPatience(5), kClosePatience(30);
// And one that never opened. An abort cannot interrupt NCCL while it loads its kernels, and exiting meanwhile is
// unsafe.
constexpr Seconds kLoadPatience(120);

// exit() skips destructors, and then CUDA frees the memory that watchdogs read.
constinit std::atomic<bool> is_exiting = false;

}  // namespace

// The watchdog shares it, and may outlive the Communicator.
struct Communicator::State {
  State(Device device, std::shared_ptr<Health> health)
      : device(device),
        health(std::move(health)),
        pinned(gpu_runtime()->allocate_pinned(device, sizeof(Progress))),
        progress(new (pinned.get()) Progress{}) {}

  void note(ncclResult_t status) const {
    if (status != ncclSuccess && status != ncclInProgress) health->note_failure(describe(status));
  }

  // Whether the last call has succeeded.
  bool poll() {
    const std::scoped_lock lock(mutex);
    if (communicator == nullptr) return false;
    ncclResult_t status = ncclInProgress;
    note(nccl().get_async_error(communicator, &status));
    note(status);
    return status == ncclSuccess;
  }

  void call(const std::function<ncclResult_t(ncclComm_t&)>& function) {
    {
      const std::scoped_lock lock(mutex);
      health->check();
      note(function(communicator));
    }
    health->wait_until([&] { return poll(); });
    has_opened = true;
  }

  // It calls no CUDA function, because those can wait behind the very kernel that is stuck.
  void watch() {
    unsigned last_finished = 0;
    for (Clock::time_point since = Clock::now(); !is_closing && !is_exiting && !health->has_failed();) {
      const unsigned finished = std::atomic_ref(progress->finished), started = std::atomic_ref(progress->started);
      if (std::exchange(last_finished, finished) != finished || started == finished) since = Clock::now();
      health->note_waiting(since);
      poll();
      std::this_thread::sleep_for(kWatchPeriod);
    }
  }

  // Both ways wait until every graph that uses the communicator is gone. An abort ends the kernels before that.
  void close() {
    try {
      call([](ncclComm_t& open) { return open == nullptr ? ncclInvalidUsage : nccl().finalize(open); });
    } catch (const Error&) {
      std::atomic_ref(progress->has_failed) = 1;
    }
    std::unique_lock lock(mutex);
    ncclComm_t closing = std::exchange(communicator, nullptr);
    lock.unlock();
    if (closing != nullptr) (health->has_failed() ? nccl().abort : nccl().destroy)(closing);
  }

  const Device device;
  const std::shared_ptr<Health> health;
  const std::shared_ptr<void> pinned;
  Progress* const progress;
  std::atomic<bool> has_opened = false, is_closing = false;
  // No NCCL call on a communicator is thread-safe. It is never held across a wait.
  std::mutex mutex;
  ncclComm_t communicator = nullptr;
};

Communicator::Communicator(Device device, std::shared_ptr<Health> health)
    : state_(std::make_shared<State>(device, std::move(health))) {
  [[maybe_unused]] static const int registered = std::atexit([] { is_exiting = true; });
  std::promise<void> closed;
  closed_ = closed.get_future();
  // Detached, because NCCL may never return from closing while another rank is stuck.
  std::thread([state = state_, closed = std::move(closed)]() mutable {
    cudaSetDevice(state->device.index());
    state->watch();
    if (is_exiting) return;
    state->close();
    state.reset();
    closed.set_value();
  }).detach();
}

Communicator::~Communicator() {
  try {
    gpu_runtime()->synchronize(state_->device);
  } catch (const Error& error) {
    state_->health->note_failure(error.what());
  }
  if (std::uncaught_exceptions() > 0) state_->health->note_failure("this rank is leaving with an exception");
  state_->is_closing = true;
  const Seconds patience = state_->health->has_failed() ? kAbortPatience : kClosePatience;
  closed_.wait_for(state_->has_opened ? patience : kLoadPatience);
}

void Communicator::call(const std::function<ncclResult_t(ncclComm_t&)>& function) {
  const weft::cuda::DeviceGuard guard(state_->device);
  state_->call(function);
}

Progress* Communicator::progress() const { return state_->progress; }

}  // namespace weft::dist::cuda
