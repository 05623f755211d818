#pragma once

#include <memory>
#include <vector>

#include "weft/core/instruction.h"

namespace weft::compiler {

// Everything about recorded work that its plan depends on, as words that compare whole.
using Key = std::vector<int64_t>;

// A storage, as a recording sees it. Offsets count from its origin, the first element of the first view that was
// used, so that a window sliding over a large tensor is one recording with a changing address.
struct Slot {
  // Whether it had values before the recording, and whether anything else can see it afterwards.
  bool preexists = false, escapes = false;
  // Of the origin, in bytes.
  int alignment = kMaxAlignment;
  // Known only for temporaries.
  int64_t bytes = 0, origin_bytes = 0;
  // A result that a later check, by throwing, must leave as eager mode would.
  bool precedes_a_check = false;

  bool is_temporary() const { return !preexists && !escapes; }
};

struct View {
  static constexpr int kAbsent = -1;

  int slot = kAbsent;
  DType dtype = kFloat32;
  Layout layout;

  bool defined() const { return slot != kAbsent; }
};

// A recorded instruction.
struct Call {
  const Primitive* primitive;
  std::vector<View> inputs, outputs;
  std::vector<int64_t> attributes;
  // Within the recording's scalars.
  size_t first_scalar, scalar_count;
};

// A key, decoded.
struct Script {
  Device device;
  Settings settings;
  std::vector<Call> calls;
  std::vector<Slot> slots;
};

// The instructions for one stream. It is appended to on every call, so it is flat and keeps its capacity.
class Recording {
 public:
  struct Held {
    std::shared_ptr<Storage> storage;
    int64_t origin_bytes;
    bool is_written;
    bool has_values = false;
  };

  // The stream of the instructions, once there is one.
  Stream stream() const { return stream_; }
  size_t size() const { return size_; }
  bool holds(const Storage* storage) const { return !table_.empty() && table_[position_of(storage)] >= 0; }

  void append(const Instruction& instruction, Stream stream);
  // Completes the key, with which storages escape as of now, and lets them be used.
  void seal();
  // Makes the results of a sealed recording that has failed throw when used, except those that have their values.
  void abandon();
  void note_values(int slot) { held_[slot].has_values = true; }
  void clear();

  const Key& key() const { return key_; }
  const std::vector<Held>& held() const { return held_; }
  const std::vector<Scalar>& scalars() const { return scalars_; }

  Script decode() const;
  // Executes the instructions one by one on the current stream, freeing each temporary after its last use.
  void run_unfused();

 private:
  size_t position_of(const Storage* storage) const;
  int slot_of(const TensorImpl& tensor);
  void append(const Tensor& tensor, bool is_written);

  Stream stream_;
  size_t size_ = 0;
  Key key_;
  std::vector<Held> held_;
  std::vector<Scalar> scalars_;
  // Open addressing from a storage to its slot.
  std::vector<int> table_;
};

}  // namespace weft::compiler
