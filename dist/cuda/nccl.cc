#include <array>
#include <cstdlib>
#include <deque>
#include <utility>

#include "weft/core/cuda/runtime.h"
#include "weft/core/gpu_runtime.h"
#include "weft/dist/cuda/communicator.h"
#include "weft/dist/progress_source.h"
#include "weft/dist/transport.h"
#include "weft/kernels/source_launch.h"

namespace weft::dist {
namespace {

using cuda::nccl;
using Kind = Exchange::Kind;

// For calls that do not involve other ranks.
void check(ncclResult_t status) {
  if (status != ncclSuccess) fail("World", cuda::describe(status));
}

ncclDataType_t type_of(DType dtype) {
  switch (dtype) {
    case kInt32: return ncclInt32;
    case kInt64: return ncclInt64;
    case kFloat16: return ncclFloat16;
    case kBFloat16: return ncclBfloat16;
    case kFloat32: return ncclFloat32;
    case kFloat64: return ncclFloat64;
    default: return ncclUint8;
  }
}

ncclResult_t enqueue(const Exchange& exchange, ncclComm_t all, cudaStream_t stream) {
  const auto& [kind, dtype, count, root, input, output, status] = exchange;
  const ncclDataType_t type = type_of(dtype);
  switch (kind) {
    case Kind::kSum: return nccl().all_reduce(input, output, count, type, ncclSum, all, stream);
    case Kind::kMin: return nccl().all_reduce(input, output, count, type, ncclMin, all, stream);
    case Kind::kMax: return nccl().all_reduce(input, output, count, type, ncclMax, all, stream);
    case Kind::kBroadcast: return nccl().broadcast(input, output, count, type, root, all, stream);
    default: return nccl().all_gather(input, output, count, type, all, stream);
  }
}

template <class... Pointers>
void launch_marker(Stream stream, const char* function, Pointers... pointers) {
  kernels::cuda::launch_source(stream, {.source = embedded::kProgress, .function = function, .blocks = 1, .threads = 1},
                               std::array{kernels::Argument{static_cast<const void*>(&pointers), sizeof(void*)}...});
}

class Nccl final : public Transport {
 public:
  Nccl(Member member, const std::shared_ptr<Health>& health, const std::function<ncclResult_t(ncclComm_t&)>& open)
      : member_(member), health_(health), communicator_(member.device, health) {
    communicator_.call(open);
  }

  ~Nccl() override {
    for (const GpuRuntime::Event event : admitted_) gpu_runtime()->destroy(event);
  }

  Member member() const override { return member_; }

  void admit() override try {
    health_->check();
    limit_lead();
  } catch (const Error&) {
    lower_fault_flag();
    throw;
  }

  void run(const Exchange& exchange, Stream stream) override {
    launch_marker(stream, "weft_collective_started", communicator_.progress());
    communicator_.call([&](ncclComm_t& all) { return enqueue(exchange, all, weft::cuda::native(stream)); });
    launch_marker(stream, "weft_collective_finished", communicator_.progress(), exchange.status);
  }

 private:
  // The caller is being told of the failure, so its next host read should not throw it again.
  void lower_fault_flag() const try {
    gpu_runtime()->synchronize(member_.device);
    gpu_runtime()->throw_pending_fault(member_.device);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the world's own error says more
  }

  // After an abort, nothing serves the requests that queued graphs make to NCCL's network thread, so few may be queued.
  void limit_lead() {
    constexpr size_t kMostAhead = 32;
    admitted_.push_back(gpu_runtime()->record_event(Stream::current(member_.device)));
    if (admitted_.size() <= kMostAhead) return;
    health_->wait_until([&] { return gpu_runtime()->has_happened(admitted_.front()); });
    gpu_runtime()->destroy(admitted_.front());
    admitted_.pop_front();
  }

  Member member_;
  std::shared_ptr<Health> health_;
  cuda::Communicator communicator_;
  // Each follows the work that had been launched when a collective was submitted.
  std::deque<GpuRuntime::Event> admitted_;
};

// While this variable is set, every rank derives the same id from it, and rank 0 listens there.
class MeetingAddress {
 public:
  explicit MeetingAddress(const std::string& address) : is_ours_(!address.empty() && std::getenv(kName) == nullptr) {
    if (is_ours_) setenv(kName, address.c_str(), /*replace=*/1);
  }
  ~MeetingAddress() {
    if (is_ours_) unsetenv(kName);
  }
  MeetingAddress(const MeetingAddress&) = delete;
  MeetingAddress& operator=(const MeetingAddress&) = delete;

 private:
  static constexpr const char* kName = "NCCL_COMM_ID";

  bool is_ours_;
};

}  // namespace

bool has_nccl() { return true; }

std::shared_ptr<Transport> connect_nccl(Member member, Transport* mpi, const std::string& address,
                                        const std::shared_ptr<Health>& health) {
  // For good: going back to GPU 0 after each call would give every rank a context there.
  weft::cuda::check(cudaSetDevice(member.device.index()), "World");
  const MeetingAddress meeting(address);
  ncclUniqueId id{};
  if (mpi == nullptr || member.rank == 0) check(nccl().get_unique_id(&id));
  if (mpi != nullptr)
    mpi->run({.kind = Kind::kBroadcast, .dtype = kUInt8, .count = sizeof id, .input = &id, .output = &id}, Stream());
  ncclConfig_t config = cuda::nonblocking_config();
  return std::make_shared<Nccl>(
      member, health, [&](ncclComm_t& made) { return nccl().init_rank(&made, member.size, id, member.rank, &config); });
}

std::shared_ptr<Transport> adopt_nccl(ncclComm* communicator, const std::shared_ptr<Health>& health) {
  Member member;
  int gpu = 0;
  check(nccl().rank(communicator, &member.rank));
  check(nccl().count(communicator, &member.size));
  check(nccl().device(communicator, &gpu));
  member.device = Device::cuda(gpu);
  check_exists("World", member.device);

  // If the host's is non-blocking, NCCL writes this from a thread of its own, even after we have given up.
  auto* duplicate = new ncclComm_t();
  ncclConfig_t config = cuda::nonblocking_config();
  ncclResult_t status = nccl().split(communicator, /*color=*/0, member.rank, duplicate, &config);
  health->wait_until([&] {
    if (status == ncclSuccess || status == ncclInProgress) check(nccl().get_async_error(communicator, &status));
    return status != ncclInProgress;
  });
  check(status);
  const std::unique_ptr<ncclComm_t> written(duplicate);
  return std::make_shared<Nccl>(member, health, [&](ncclComm_t& made) {
    made = *written;
    return ncclSuccess;
  });
}

}  // namespace weft::dist
