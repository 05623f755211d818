#include "weft/io/data_loader.h"

#include <limits>
#include <utility>

#include "weft/autograd/modes.h"
#include "weft/core/error.h"
#include "weft/core/instruction.h"
#include "weft/core/random_bits.h"
#include "weft/io/workers.h"
#include "weft/ops/creation.h"
#include "weft/ops/indexing.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/random.h"

namespace weft::io {
namespace {

constexpr const char* kOp = "DataLoader";
constexpr const char* kLoadOp = "load_state_dict";

int64_t number_in(const StateDict& state, const std::string& name) {
  const auto found = state.find(name);
  if (found == state.end() || !found->second.defined() || found->second.dtype() != kInt64 || found->second.dim() != 0)
    fail(kLoadOp, "a DataLoader's state needs \"", name, "\", as one int64");
  return found->second.item<int64_t>();
}

}  // namespace

struct DataLoaderBase::State {
  State(BatchSource given_source, const DataLoaderOptions& given_options)
      : source(std::move(given_source)),
        options(given_options),
        seed(options.seed.value_or(Generator::global().state().seed)) {
    if (options.batch_size < 1) fail(kOp, "batch_size must be positive, but is ", options.batch_size);
    if (options.num_workers < 0) fail(kOp, "num_workers must not be negative, but is ", options.num_workers);
    if (options.prefetch_factor < 1) fail(kOp, "prefetch_factor must be positive, but is ", options.prefetch_factor);
    if (options.shard < 0 || options.shard >= options.shards)
      fail(kOp, "there is no shard ", options.shard, " of ", options.shards);
    if (options.batch_size > std::numeric_limits<int64_t>::max() / options.shards)
      fail(kOp, "batch_size times shards is too large");
    if (options.device) check_exists(kOp, *options.device);
    // Gathering on a GPU only queues a kernel, which leaves nothing for workers to do.
    if (source.device.is_cuda()) options.num_workers = 0;
    if (options.device && options.device->is_cuda() && source.device.is_cpu())
      uploader.emplace(*options.device, window());
  }

  // Of all shards together.
  int64_t whole_batch() const { return options.batch_size * options.shards; }

  int64_t batches() const {
    return source.size / whole_batch() + (options.drop_last || source.size % whole_batch() == 0 ? 0 : 1);
  }

  // How many batches may be under way. Even without workers, one is staged while the last is being uploaded.
  int64_t window() const {
    const int64_t wanted = int64_t{options.num_workers} * options.prefetch_factor;
    return options.num_workers == 0 ? 2 : std::min(wanted, std::max<int64_t>(batches(), 1));
  }

  // What decides which samples a batch's number stands for.
  std::map<std::string, int64_t> batching() const {
    return {{"samples", source.size},
            {"batch_size", whole_batch()},
            {"shuffle", options.shuffle},
            {"drop_last", options.drop_last}};
  }

  void check_can_move_to(const char* op, int64_t new_epoch, int64_t new_batch) const {
    if (is_in_loop) fail(op, "a DataLoader's position cannot change inside a loop over it");
    if (new_epoch < 0 || new_batch < 0 || new_batch > batches())
      fail(op, "there is no batch ", new_batch, " of epoch ", new_epoch, ", with ", batches(), " batches per epoch");
  }

  // It runs on the workers, and reads nothing that changes during a loop.
  PendingBatch make(int64_t number) {
    // The same modes on whichever thread this is.
    const NoGrad no_grad;
    const Autocast full_precision(std::nullopt);
    const int64_t first = number * whole_batch();
    const int64_t count = std::min(options.batch_size, (order.numel() - first) / options.shards);
    const Tensor indices = order.narrow(0, first + options.shard * count, count);
    PendingBatch pending{source.gather(indices, splitmix64(epoch_seed()))};
    for (Tensor& tensor : pending.tensors) {
      if (options.device && (tensor.device().is_cuda() || !uploader)) tensor = tensor.to(*options.device);
      if (tensor.device().is_cuda()) pending.producers.push_back(Stream::current(tensor.device()));
    }
    if (uploader) uploader->start(pending, number % window());
    return pending;
  }

  std::vector<Tensor> take() {
    // Workers cannot use what a recording has yet to compute.
    flush();
    const Unrecorded unrecorded;
    if (!order.defined()) {
      const TensorOptions place{kInt64, source.device};
      order = options.shuffle ? randperm(source.size, place, Generator(epoch_seed())) : arange(source.size, place);
      if (const int64_t over = source.size % options.shards; over > 0)
        order = index_select(order, 0, arange(source.size - over + options.shards, place) % source.size);
    }
    if (!workers && options.num_workers > 0)
      workers.emplace(options.num_workers, window(), batch, batches(), [this](int64_t number) { return make(number); });
    PendingBatch pending = workers ? workers->take() : make(batch);
    for (const Stream producer : pending.producers) Stream::current(producer.device()).wait(producer);
    if (uploader) uploader->hand_over(pending);
    ++batch;
    return std::move(pending.tensors);
  }

  uint64_t epoch_seed() const { return splitmix64(splitmix64(seed) + epoch); }

  void end_loop() {
    workers.reset();
    order = Tensor();
    is_in_loop = false;
  }

  BatchSource source;
  DataLoaderOptions options;
  std::optional<Uploader> uploader;
  uint64_t seed;
  int64_t epoch = 0, batch = 0;

  bool is_in_loop = false;
  Tensor order;
  std::optional<Workers> workers;
};

DataLoaderBase::Pass::Pass(const std::shared_ptr<State>& state) {
  if (std::exchange(state->is_in_loop, true)) fail(kOp, "a loop over this loader is already running");
  state_.reset(state.get(), [state](State* /*same*/) { state->end_loop(); });
}

std::vector<Tensor> DataLoaderBase::Pass::next() {
  if (has_ended()) fail(kOp, "the loop has already ended");
  // The loop ends with this function, unless it gives a batch.
  std::shared_ptr<State> state = std::move(state_);
  if (state->batch < state->batches()) {
    std::vector<Tensor> tensors = state->take();
    state_ = std::move(state);
    return tensors;
  }
  // Only now, so that a run which resumes after its last batch still does what follows the loop.
  ++state->epoch;
  state->batch = 0;
  return {};
}

DataLoaderBase::DataLoaderBase(BatchSource source, const DataLoaderOptions& options)
    : state_(std::make_shared<State>(std::move(source), options)) {}

int64_t DataLoaderBase::size() const { return state_->batches(); }
int64_t DataLoaderBase::epoch() const { return state_->epoch; }
int64_t DataLoaderBase::batch() const { return state_->batch; }

void DataLoaderBase::seek(int64_t epoch, int64_t batch) {
  state_->check_can_move_to("seek", epoch, batch);
  state_->epoch = epoch;
  state_->batch = batch;
}

StateDict DataLoaderBase::state_dict() {
  std::map<std::string, int64_t> numbers = state_->batching();
  numbers.insert({{"epoch", epoch()}, {"batch", batch()}, {"seed", static_cast<int64_t>(state_->seed)}});
  StateDict state;
  for (const auto& [name, number] : numbers) state[name] = tensor(number);
  return state;
}

std::function<void()> DataLoaderBase::prepare_load(const StateDict& state) {
  const int64_t epoch = number_in(state, "epoch"), batch = number_in(state, "batch"), seed = number_in(state, "seed");
  for (const auto& [name, here] : state_->batching()) {
    if (const int64_t saved = number_in(state, name); saved != here && batch != 0)
      fail(kLoadOp, "the DataLoader was saved within an epoch, with ", name, " = ", saved, ", but now has ", here);
  }
  state_->check_can_move_to(kLoadOp, epoch, batch);
  return [loader = state_, epoch, batch, seed] {
    loader->epoch = epoch;
    loader->batch = batch;
    loader->seed = seed;
  };
}

}  // namespace weft::io
