#include "weft/dist/averaging.h"

#include <optional>
#include <utility>

#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"

namespace weft::dist {
namespace {

// This rank's share of the mean, from grad() so far and this pass's gradient. Either may be undefined.
void write_share(kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  const bool has_earlier = b.input(0).defined, has_new = b.input(1).defined;
  if (!has_earlier && !has_new) return b.store(0, 0);
  const kernels::Expr total = has_earlier && has_new ? b.load(0) + b.load(1) : b.load(has_new ? 1 : 0);
  b.store(0, total * b.constant(1.0 / static_cast<double>(b.attribute(0)), total.dtype()));
}

constexpr kernels::Formula kPack("pack_gradients", write_share, {.inputs = 2, .outputs = 1});

// A bad index makes its rank skip the update. The others must skip it too, or their weights would differ from then on.
constexpr kernels::Formula kPackFault("pack_fault", [](kernels::Builder& b) {
  b.iterate({});
  b.store(0, b.faulted());
});

constexpr kernels::Formula kCheckFaults(kCollectiveOp, [](kernels::Builder& b) {
  b.iterate({});
  const kernels::Expr is_clean = b.load(0) == 0;
  b.store(0, require(is_clean, is_clean, 0, "another rank met a bad index or label, so all skip their updates"));
});

}  // namespace

Averaging::Averaging(Channel& channel, Stream side, const std::vector<Tensor>& parameters, std::vector<Bucket> buckets,
                     const std::vector<size_t>& reached)
    : channel_(channel),
      side_(side),
      parameters_(parameters),
      buckets_(std::move(buckets)),
      is_awaited_(parameters.size()),
      is_used_(parameters.size(), 1),
      grads_(parameters.size()),
      averages_(parameters.size()) {
  for (const size_t position : reached) is_awaited_[position] = true;
}

Averaging::~Averaging() {
  // The other ranks would take this one's next buckets for the rest of these.
  if (sent_ > 0 && !is_finished_)
    channel_.health().note_failure("a backward pass threw after it had sent gradients, so this rank is out of step");
}

void Averaging::take(size_t position, Tensor grad) {
  grads_[position] = std::move(grad);
  is_awaited_[position] = false;
  send_complete_buckets();
}

void Averaging::send_complete_buckets() {
  const auto is_awaited = [&](const Bucket::Entry& entry) -> bool { return is_awaited_[entry.position]; };
  while (sent_ < buckets_.size() && std::ranges::none_of(buckets_[sent_].entries, is_awaited)) {
    const Tensor flat = pack(buckets_[sent_], sent_ + 1 == buckets_.size());
    // In a recording, a change of stream would cut the plan in two, and the plan has a branch for this instead.
    std::optional<StreamGuard> beside_backward;
    if (flat.impl().storage->pending() == nullptr) {
      side_.wait(Stream::current(flat.device()));
      beside_backward.emplace(side_);
      has_used_side_ = true;
    }
    channel_.submit(Exchange::Kind::kSum, flat, flat);
    ++sent_;
  }
}

Tensor Averaging::pack(const Bucket& bucket, bool is_last) {
  const auto count = std::ssize(parameters_);
  // New memory each time, because the caller may still hold the last step's gradients.
  Tensor flat =
      allocate("DataParallel", {bucket.elements + (is_last ? count + 1 : 0)}, bucket.dtype, channel_.member().device);
  std::vector<TensorRef> inputs, outputs;
  for (const auto& [position, offset] : bucket.entries) {
    const Tensor &parameter = parameters_[position], &earlier = parameter.impl().grad;
    is_used_[position] = earlier.defined() || grads_[position].defined();
    averages_[position] = alias(flat, {parameter.sizes(), dense_strides_like(parameter.layout()), offset});
    inputs.insert(inputs.end(), {earlier, grads_[position]});
    outputs.emplace_back(averages_[position]);
  }
  submit({kPack, inputs, outputs, {channel_.member().size}});
  for (const Bucket::Entry& entry : bucket.entries) grads_[entry.position] = {};
  if (is_last) {
    users_ = alias(flat, {{count}, {1}, bucket.elements});
    uses_all() ? kernels::fill(users_, 1) : kernels::copy(users_, from_span(is_used_, {count}).to(flat.device()));
    faults_ = alias(flat, {{}, {}, bucket.elements + count});
    submit({kPackFault, {}, {faults_}});
  }
  return flat;
}

// Only a rank that left some out has to ask, which makes its host wait.
std::vector<bool> Averaging::used_by_any_rank() const {
  return uses_all() ? std::vector(parameters_.size(), true) : (users_ != 0).to_vector<bool>();
}

void Averaging::finish() {
  if (has_used_side_) Stream::current(side_.device()).wait(side_);
  channel_.check_results();
  const Tensor unread = allocate("DataParallel", {}, kInt64, side_.device());
  submit({kCheckFaults, {faults_}, {unread}});
  is_finished_ = true;
  const std::vector<bool> is_used = used_by_any_rank();
  for (size_t position = 0; position < parameters_.size(); ++position) {
    if (averages_[position].defined() && is_used[position]) parameters_[position].impl().grad = averages_[position];
  }
}

}  // namespace weft::dist
