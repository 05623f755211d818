#pragma once

#include <functional>

#include "weft/core/list.h"
#include "weft/core/primitive.h"
#include "weft/core/storage.h"
#include "weft/core/tensor.h"

namespace weft {

// Lists a tensor without touching its reference count.
using TensorRef = std::reference_wrapper<const Tensor>;

// One unit of work. Every op, gradient, optimizer step and copy is a sequence of these. It borrows all its parts.
struct Instruction {
  const Primitive& primitive;
  // An optional operand may be undefined.
  List<TensorRef> inputs;
  // A tensor that is read and written is listed on both sides.
  List<TensorRef> outputs;
  // Integers that select the kernel.
  List<int64_t> attributes = {};
  // Values that do not, such as a learning rate.
  List<Scalar> scalars = {};
};

// That of its outputs.
Device device_of(const Instruction& instruction);

// Runs the instruction on its outputs' device, or hands it to this thread's recorder.
void submit(const Instruction& instruction);

// Runs the instruction now, whether or not this thread is recording.
void execute(const Instruction& instruction);

// Takes the place of execute() on one thread, between its construction and destruction.
class Recorder {
 public:
  Recorder();
  virtual ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // Must copy what it keeps, as the instruction only borrows its parts.
  virtual void record(const Instruction& instruction) = 0;
  // Runs what has been recorded, because the host is about to look.
  virtual void flush() = 0;

 private:
  Recorder* outer_;
};

// Sees what this thread submits, between its construction and destruction, whether or not that is being recorded.
// It does not see what it submits itself.
class Observer {
 public:
  Observer();
  virtual ~Observer();
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  // Must submit the instruction.
  virtual void pass_on(const Instruction& instruction) = 0;

 private:
  friend void submit(const Instruction& instruction);

  Observer* outer_;
};

// Makes this thread's instructions run at once for a scope, ahead of any that are recorded. It is for new tensors
// that must get their values even if the recorded work fails.
class Unrecorded {
 public:
  Unrecorded();
  ~Unrecorded();
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;

 private:
  Recorder* paused_;
};

// Flushes this thread's recorder, if it has one.
void flush();

// The tensor's first element, for work on `stream`; null if it has none.
inline void* address_of(const Tensor& tensor, Stream stream) {
  if (!tensor.defined()) return nullptr;
  const TensorImpl& impl = tensor.impl();
  std::byte* start = impl.storage->use_on(stream);
  return start == nullptr ? nullptr : start + impl.layout.offset * itemsize(impl.dtype);
}

}  // namespace weft
