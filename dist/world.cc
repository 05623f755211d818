#include "weft/dist/world.h"

#include <utility>

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/dist/channel.h"
#include "weft/dist/launcher.h"
#include "weft/kernels/basic.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"

namespace weft::dist {
namespace {

using Kind = Exchange::Kind;

constexpr const char* kOp = "World";

// A launcher that shows each rank one GPU numbers them all 0.
Device choose_device(const WorldOptions& options, const Placement& placement) {
  if (options.device) check_exists(kOp, *options.device);
  if (options.device) return *options.device;
  const int gpus = cuda_device_count();
  return gpus == 0 ? kCpu : Device::cuda(placement.local_rank % gpus);
}

std::shared_ptr<Channel> channel_on(const std::shared_ptr<Transport>& transport,
                                    const std::shared_ptr<Health>& health) {
  return std::make_shared<Channel>(transport->member(), transport, health);
}

std::shared_ptr<Channel> channel_through_mpi(const std::shared_ptr<Transport>& mpi, Device device,
                                             const std::shared_ptr<Health>& health) {
  const Member member{mpi->member().rank, mpi->member().size, device};
  return channel_on(device.is_cpu() ? mpi : connect_nccl(member, mpi.get(), "", health), health);
}

std::shared_ptr<Channel> join(const WorldOptions& options) {
  const auto health = std::make_shared<Health>(options.timeout);
  const Placement placement = find_placement();
  const Member member{placement.rank, placement.size, choose_device(options, placement)};
  if (member.size == 1) return std::make_shared<Channel>(member, nullptr, health);
  if (member.device.is_cuda() && !(placement.offers_mpi && has_mpi())) {
    if (placement.address.empty()) fail(kOp, "set MASTER_ADDR on every rank, to the name of rank 0's machine");
    return channel_on(connect_nccl(member, nullptr, placement.address, health), health);
  }
  if (!placement.offers_mpi) fail(kOp, "ranks on the CPU use MPI, so start them with mpirun or srun --mpi=pmix");
  const std::shared_ptr<Transport> mpi = connect_mpi(std::nullopt, health);
  if (mpi->member().size != member.size) {
    fail(kOp, "the launcher started ", member.size, " ranks, but MPI sees ", mpi->member().size,
         "; use the launcher of the MPI that Weft was built with");
  }
  return channel_through_mpi(mpi, member.device, health);
}

void check_operand(const char* op, const World& world, const Tensor& tensor) {
  check_defined(op, tensor);
  if (tensor.device() != world.device())
    fail(op, "the tensor is on ", tensor.device(), ", but this rank works on ", world.device());
  if (autograd::tracks({tensor})) fail(op, "collectives have no gradient; use detach() or NoGrad");
}

// `values` is the target itself, or what this rank offers in its place.
void exchange_into(const Tensor& target, const Tensor& values, const World& world, Kind kind, int root = 0) {
  const Tensor dense = kernels::packed(values);
  world.channel().submit(kind, dense, dense, root);
  world.channel().check_results();
  if (dense.impl().storage != target.impl().storage) kernels::copy(target, dense);
}

}  // namespace

WorldOptions WorldOptions::on(std::string_view device) {
  if (device.empty() || (device == "cuda" && cuda_device_count() > 0)) return {};
  return {.device = Device::parse(device)};
}

World::World(const WorldOptions& options) : World(join(options)) {}

World World::from_nccl(ncclComm* communicator, Seconds timeout) {
  if (communicator == nullptr) fail(kOp, "the NCCL communicator is null");
  const auto health = std::make_shared<Health>(timeout);
  return World(channel_on(adopt_nccl(communicator, health), health));
}

World World::from_mpi(int communicator, const WorldOptions& options) {
  const auto health = std::make_shared<Health>(options.timeout);
  const Device device = choose_device(options, find_placement());
  return World(channel_through_mpi(connect_mpi(communicator, health), device, health));
}

int World::rank() const { return channel_->member().rank; }
int World::size() const { return channel_->member().size; }
Device World::device() const { return channel_->member().device; }
void World::set_timeout(Seconds timeout) const { channel_->health().set_timeout(timeout); }

Tensor World::all_reduce(const Tensor& tensor, ReduceOp op) const {
  constexpr const char* kName = "all_reduce";
  check_operand(kName, *this, tensor);
  const Kind kind = op == ReduceOp::kMin ? Kind::kMin : op == ReduceOp::kMax ? Kind::kMax : Kind::kSum;
  if (kind != Kind::kSum) check_not_complex(kName, tensor);
  if (op == ReduceOp::kMean) check_inexact(kName, tensor);
  if (op == ReduceOp::kSum && tensor.dtype() == kBool) fail(kName, "cannot sum bool; kMax is `any`, and kMin `all`");
  check_writable(kName, tensor);
  // Dividing first keeps half types from overflowing.
  exchange_into(tensor, op == ReduceOp::kMean ? tensor / size() : tensor, *this, kind);
  return tensor;
}

Tensor World::broadcast(const Tensor& tensor, int root) const {
  check_operand("broadcast", *this, tensor);
  if (root < 0 || root >= size()) fail("broadcast", "there is no rank ", root, " in a world of ", size());
  check_writable("broadcast", tensor);
  exchange_into(tensor, tensor, *this, Kind::kBroadcast, root);
  return tensor;
}

Tensor World::all_gather(const Tensor& tensor) const {
  check_operand("all_gather", *this, tensor);
  if (tensor.dim() == kMaxRank) fail("all_gather", "the result would have more than ", kMaxRank, " dimensions");
  Tensor gathered = allocate("all_gather", tensor.unsqueeze(0).sizes().with(0, size()), tensor.dtype(), device());
  channel_->submit(Kind::kAllGather, kernels::packed(tensor), gathered);
  channel_->check_results();
  return gathered;
}

void World::barrier() const {
  // A rank that has given up may leave stale data in NCCL's buffers, which a late one must not take for an answer.
  const int64_t number = channel_->count_barrier();
  if (all_reduce(full({}, number, {kInt64, device()})).item<int64_t>() != number * size())
    channel_->health().note_failure("the ranks are not at the same barrier");
  channel_->health().check();
}

}  // namespace weft::dist
