#include "weft/dist/channel.h"

#include <map>
#include <utility>

#include "weft/compile/communication.h"
#include "weft/core/error.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"

namespace weft::dist {
namespace {

using Kind = Exchange::Kind;

// Numbers are never used twice, because cached executables outlive their worlds.
class Registry {
 public:
  static Registry& instance() {
    static auto& registry = *new Registry;
    return registry;
  }

  int64_t add(const std::shared_ptr<Transport>& transport) {
    const std::scoped_lock lock(mutex_);
    transports_[++count_] = transport;
    return count_;
  }

  void remove(int64_t number) {
    const std::scoped_lock lock(mutex_);
    transports_.erase(number);
  }

  std::shared_ptr<Transport> find(int64_t number) {
    const std::scoped_lock lock(mutex_);
    const auto found = transports_.find(number);
    if (found == transports_.end()) fail(kCollectiveOp, "its World was destroyed before the compiled call ran it");
    return found->second;
  }

 private:
  std::mutex mutex_;
  std::map<int64_t, std::shared_ptr<Transport>> transports_;
  int64_t count_ = 0;
};

class CollectiveCall final : public Executable {
 public:
  explicit CollectiveCall(const Signature& signature)
      : number_(signature.attributes[0]),
        is_on_cpu_(signature.device.is_cpu()),
        planned_(signature.is_planned ? Registry::instance().find(number_) : nullptr) {
    const auto kind = static_cast<Kind>(signature.attributes[1]);
    const OperandSpec& input = signature.inputs[0];
    // Complex numbers are added as pairs, and whatever is only moved goes as bytes.
    const DType unit = kind == Kind::kBroadcast || kind == Kind::kAllGather ? kUInt8 : real_type(input.dtype);
    exchange_ = {.kind = kind,
                 .dtype = unit,
                 .count = input.sizes().product() * itemsize(input.dtype) / itemsize(unit),
                 .root = static_cast<int>(signature.attributes[2])};
  }

  std::string_view backend() const override { return is_on_cpu_ ? "mpi" : "nccl"; }

  void launch(const Launch& launch) const override {
    Exchange exchange = exchange_;
    exchange.input = launch.data[0];
    exchange.output = launch.data[2];
    exchange.status = launch.operand<int32_t>(3);
    Registry::instance().find(number_)->run(exchange, launch.stream);
  }

 private:
  int64_t number_;
  bool is_on_cpu_;
  // NCCL cannot close before the graphs that use it are gone, so their plan keeps it open.
  std::shared_ptr<Transport> planned_;
  Exchange exchange_{};
};

class Collective final : public compiler::Communication {
 public:
  using Communication::Communication;

  std::unique_ptr<Executable> prepare(const Signature& signature) const override {
    return std::make_unique<CollectiveCall>(signature);
  }
};

constexpr Collective kAllReduce("all_reduce"), kBroadcast("broadcast"), kAllGather("all_gather");

// As a check in a program, it also makes a plan keep every optimizer's work after it.
constexpr kernels::Formula kCheck(kCollectiveOp, [](kernels::Builder& b) {
  b.iterate({});
  const kernels::Expr status = b.load(0);
  b.store(0, require(status, status == 0, 0, "a rank has died or is stuck, so a collective did not finish"));
});

}  // namespace

Channel::Channel(Member member, std::shared_ptr<Transport> transport, std::shared_ptr<Health> health)
    : member_(member), transport_(std::move(transport)), health_(std::move(health)) {
  const Unrecorded unrecorded;
  status_ = zeros({}, {kInt32, member.device});
  number_ = Registry::instance().add(transport_);
}

Channel::~Channel() { Registry::instance().remove(number_); }

void Channel::submit(Kind kind, const Tensor& input, const Tensor& output, int root) {
  if (transport_ == nullptr || input.numel() == 0) {
    if (!output.is_same(input)) kernels::copy(output, input);
    return;
  }
  const bool moves = kind == Kind::kBroadcast || kind == Kind::kAllGather;
  // MPI has no half types, and neither library has booleans.
  if (!moves && (input.dtype() == kBool || (is_half(input.dtype()) && member_.device.is_cpu()))) {
    const Tensor wider = kernels::arranged(input, input.dtype() == kBool ? kUInt8 : kFloat32, input.strides());
    submit(kind, wider, wider);
    return kernels::copy(output, wider);
  }
  transport_->admit();
  const Collective& primitive = !moves ? kAllReduce : kind == Kind::kBroadcast ? kBroadcast : kAllGather;
  weft::submit({primitive, {input, status_}, {output, status_}, {number_, static_cast<int64_t>(kind), root}});
}

void Channel::check_results() {
  if (transport_ != nullptr) weft::submit({kCheck, {status_}, {status_}});
}

}  // namespace weft::dist
