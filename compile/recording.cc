#include "weft/compile/recording.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::compiler {
namespace {

constexpr int64_t kPreexists = 1, kEscapes = 2;
constexpr int kFlagBits = 2;
// The stream, then the GPU and the settings.
constexpr size_t kHeaderWords = 2;

}  // namespace

size_t Recording::position_of(const Storage* storage) const {
  const size_t mask = table_.size() - 1;
  size_t position = reinterpret_cast<uintptr_t>(storage) * 0x9e3779b97f4a7c15U >> 40 & mask;
  while (table_[position] >= 0 && held_[table_[position]].storage.get() != storage) position = (position + 1) & mask;
  return position;
}

int Recording::slot_of(const TensorImpl& tensor) {
  if (2 * held_.size() >= table_.size()) {
    table_.assign(std::max<size_t>(2 * table_.size(), 256), -1);
    for (size_t slot = 0; slot < held_.size(); ++slot)
      table_[position_of(held_[slot].storage.get())] = static_cast<int>(slot);
  }
  int& slot = table_[position_of(tensor.storage.get())];
  if (slot < 0) {
    slot = static_cast<int>(held_.size());
    held_.push_back({tensor.storage, tensor.layout.offset * itemsize(tensor.dtype), false});
  }
  return slot;
}

void Recording::append(const Tensor& tensor, bool is_written) {
  if (!tensor.defined()) return key_.push_back(View::kAbsent);
  const TensorImpl& impl = tensor.impl();
  const auto& [sizes, strides, offset] = impl.layout;
  const int slot = slot_of(impl);
  if (is_written && !std::exchange(held_[slot].is_written, true)) impl.storage->set_pending(this);
  key_.push_back(int64_t{slot} << 16 | sizes.size() << 8 | static_cast<int>(impl.dtype));
  key_.push_back(offset * itemsize(impl.dtype) - held_[slot].origin_bytes);
  for (int dim = 0; dim < sizes.size(); ++dim) {
    key_.push_back(sizes[dim]);
    key_.push_back(sizes[dim] == 1 ? 0 : strides[dim]);
  }
}

void Recording::append(const Instruction& instruction, Stream stream) {
  for (const List<TensorRef>* tensors : {&instruction.inputs, &instruction.outputs}) {
    for (const Tensor& tensor : *tensors) {
      if (tensor.defined()) tensor.impl().storage->check_usable(this);
    }
  }
  if (size_++ == 0) {
    stream_ = stream;
    key_ = {reinterpret_cast<intptr_t>(stream.handle()), int64_t{stream.device().index()} << 32 | settings().bits()};
  }
  key_.insert(key_.end(), {reinterpret_cast<intptr_t>(&instruction.primitive),
                           std::ssize(instruction.inputs) << 32 | std::ssize(instruction.outputs),
                           std::ssize(instruction.attributes) << 32 | std::ssize(instruction.scalars)});
  key_.append_range(instruction.attributes);
  scalars_.append_range(instruction.scalars);
  for (const Tensor& input : instruction.inputs) append(input, false);
  for (const Tensor& output : instruction.outputs) append(output, true);
}

void Recording::seal() {
  for (auto& [storage, origin_bytes, is_written, has_values] : held_) {
    if (is_written) storage->set_pending(nullptr);
    has_values = storage->has_memory();
    const bool escapes = storage.use_count() > 1 || storage->is_shared();
    const int64_t flags = (has_values ? kPreexists : 0) | (escapes ? kEscapes : 0);
    key_.push_back(std::countr_zero<uint64_t>((storage->address() + origin_bytes) | kMaxAlignment) << kFlagBits |
                   flags);
    if (flags == 0) key_.insert(key_.end(), {static_cast<int64_t>(storage->bytes()), origin_bytes});
  }
}

void Recording::abandon() {
  for (const Held& held : held_) {
    if (held.storage != nullptr && held.is_written && !held.has_values) held.storage->mark_lost();
  }
}

void Recording::clear() {
  size_ = 0;
  key_.clear();
  held_.clear();
  scalars_.clear();
  std::ranges::fill(table_, -1);
}

Script Recording::decode() const {
  Script script{stream_.device(), Settings::from_bits(key_[1])};
  auto next = key_.begin() + kHeaderWords;
  const auto read_views = [&](int64_t count) {
    std::vector<View> views(count);
    for (View& view : views) {
      const int64_t word = *next++;
      if (word == View::kAbsent) continue;
      view = {static_cast<int>(word >> 16), static_cast<DType>(word & 255)};
      view.layout.offset = *next++ / itemsize(view.dtype);
      for (int64_t dim = word >> 8 & 255; dim > 0; --dim) {
        view.layout.sizes.push_back(*next++);
        view.layout.strides.push_back(*next++);
      }
    }
    return views;
  };
  for (size_t first_scalar = 0; script.calls.size() < size_; first_scalar += script.calls.back().scalar_count) {
    const auto* primitive = reinterpret_cast<const Primitive*>(*next++);  // NOLINT(performance-no-int-to-ptr)
    const int64_t operands = *next++, extras = *next++;
    Call call{.primitive = primitive,
              .attributes = {next, next + (extras >> 32)},
              .first_scalar = first_scalar,
              .scalar_count = static_cast<uint32_t>(extras)};
    next += extras >> 32;
    call.inputs = read_views(operands >> 32);
    call.outputs = read_views(static_cast<uint32_t>(operands));
    script.calls.push_back(std::move(call));
  }
  while (next != key_.end()) {
    const int64_t word = *next++;
    Slot& slot = script.slots.emplace_back((word & kPreexists) != 0, (word & kEscapes) != 0, 1 << (word >> kFlagBits));
    if (!slot.is_temporary()) continue;
    slot.bytes = *next++;
    slot.origin_bytes = *next++;
  }
  return script;
}

void Recording::run_unfused() {
  const Script script = decode();
  const auto for_each_slot = [](const Call& call, const auto& visit) {
    for (const std::vector<View>* views : {&call.inputs, &call.outputs}) {
      for (const View& view : *views) {
        if (view.defined()) visit(view.slot);
      }
    }
  };
  std::vector<const Call*> last_use(held_.size());
  for (const Call& call : script.calls) for_each_slot(call, [&](int slot) { last_use[slot] = &call; });
  const auto tensors_of = [&](const std::vector<View>& views) {
    std::vector<Tensor> tensors(views.size());
    for (size_t i = 0; i < views.size(); ++i) {
      const auto& [slot, dtype, layout] = views[i];
      if (!views[i].defined()) continue;
      const int64_t offset = layout.offset + held_[slot].origin_bytes / itemsize(dtype);
      tensors[i] = Tensor(std::make_shared<TensorImpl>(held_[slot].storage, layout.sizes, layout.strides, offset, dtype,
                                                       script.device));
    }
    return tensors;
  };
  for (const Call& call : script.calls) {
    const std::vector<Tensor> inputs = tensors_of(call.inputs), outputs = tensors_of(call.outputs);
    execute({*call.primitive, std::vector<TensorRef>(inputs.begin(), inputs.end()),
             std::vector<TensorRef>(outputs.begin(), outputs.end()), call.attributes,
             std::span(scalars_).subspan(call.first_scalar, call.scalar_count)});
    for_each_slot(call, [&](int slot) {
      note_values(slot);
      if (last_use[slot] == &call) held_[slot].storage.reset();
    });
  }
}

}  // namespace weft::compiler
