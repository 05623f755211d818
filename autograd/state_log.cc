#include "weft/autograd/state_log.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"

namespace weft::autograd {
namespace {

thread_local constinit Rehearsal* watching = nullptr;

Tensor all_of(std::shared_ptr<Storage> storage, DType dtype) {
  const Shape sizes{static_cast<int64_t>(storage->bytes()) / itemsize(dtype)};
  const Device device = storage->device();
  return Tensor(std::make_shared<TensorImpl>(std::move(storage), sizes, Shape{1}, 0, dtype, device));
}

}  // namespace

Snapshot::Snapshot(const Tensor& tensor) : storage_(tensor.impl().storage), version_(tensor.impl().storage->version()) {
  const Tensor whole = all_of(tensor.impl().storage, tensor.dtype());
  values_ = allocate_like(whole, whole.dtype());
  kernels::copy(values_, whole);
}

Tensor Snapshot::target() const {
  std::shared_ptr<Storage> storage = storage_.lock();
  return storage == nullptr ? Tensor() : all_of(std::move(storage), values_.dtype());
}

void Snapshot::restore() const {
  const Tensor whole = target();
  if (!whole.defined()) return;
  kernels::copy(whole, values_);
  whole.impl().storage->restore_version(version_);
}

void StateLog::undo_writes() const {
  // The oldest last, since wrappers of one memory have a snapshot each.
  for (const Snapshot& snapshot : std::views::reverse(writes)) snapshot.restore();
}

bool StateLog::has_stale_reads() const {
  return std::ranges::any_of(reads, [](const auto& entry) {
    const std::shared_ptr<Storage> storage = entry.second.storage.lock();
    return storage != nullptr && storage->version() != entry.second.version;
  });
}

void StateLogger::pass_on(const Instruction& instruction) {
  for (const Tensor& input : instruction.inputs) {
    if (!input.defined() || was_written(input.impl().storage)) continue;
    const std::shared_ptr<Storage>& storage = input.impl().storage;
    log_.reads.try_emplace(storage.get(), storage, storage->version());
  }
  for (const Tensor& output : instruction.outputs) {
    if (!output.defined() || was_written(output.impl().storage)) continue;
    const std::shared_ptr<Storage>& storage = output.impl().storage;
    if (storage->version() > 0 || storage->has_memory()) log_.writes.emplace_back(output);
    written_.emplace(storage.get(), storage);
    log_.reads.erase(storage.get());
  }
  submit(instruction);
}

Rehearsal::Rehearsal() : outer_(std::exchange(watching, this)) {}

void Rehearsal::note_history(const Tensor& base) {
  if (watching != nullptr) watching->histories_.emplace_back(base.shared_impl(), base.impl().edge);
}

void Rehearsal::stop_watching() {
  if (logger_) watching = outer_;
  logger_.reset();
}

Rehearsal::~Rehearsal() {
  try {
    finish();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): another exception is already on its way out
  }
}

void Rehearsal::finish() {
  stop_watching();
  for (; !histories_.empty(); histories_.pop_back()) {
    if (const std::shared_ptr<TensorImpl> tensor = histories_.back().first.lock()) {
      tensor->edge = histories_.back().second;
      ++tensor->rewrites;
    }
  }
  std::exchange(log_, {}).undo_writes();
}

}  // namespace weft::autograd
