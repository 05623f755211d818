#pragma once

// Running a function again needs the tensors that it changes, such as running statistics, to be put back first.

#include <optional>
#include <unordered_map>

#include "weft/core/instruction.h"

namespace weft::autograd {

// The values of all of a tensor's storage. It does not keep that storage alive.
class Snapshot {
 public:
  explicit Snapshot(const Tensor& tensor);

  // Undefined if the storage is gone.
  Tensor target() const;
  // Also restores the version, so that tensors saved at that time are usable again.
  void restore() const;

 private:
  std::weak_ptr<Storage> storage_;
  Tensor values_;
  uint64_t version_;
};

// What a stretch of code did to tensors that had values before it.
struct StateLog {
  struct Read {
    std::weak_ptr<Storage> storage;
    uint64_t version;
  };

  void undo_writes() const;
  // Whether something that was only read has been written since.
  bool has_stale_reads() const;

  // From before the first write to each.
  std::vector<Snapshot> writes;
  std::unordered_map<const Storage*, Read> reads;
};

// Fills a log from this thread's instructions, while it lives.
class StateLogger final : Observer {
 public:
  explicit StateLogger(StateLog& log) : log_(log) {}

 private:
  void pass_on(const Instruction& instruction) override;
  bool was_written(const std::shared_ptr<Storage>& storage) const { return written_.contains(storage.get()); }

  StateLog& log_;
  // The weak pointers keep other storages from taking these addresses.
  std::unordered_map<const Storage*, std::weak_ptr<Storage>> written_;
};

// Undoes, at the end of a scope, its writes to tensors that had values before it, and their places on the tape.
class Rehearsal {
 public:
  Rehearsal();
  ~Rehearsal();
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  // Later writes stay, unless they are to a storage that was written before.
  void stop_watching();
  // For the usual way out, on which a failure to undo should be heard of.
  void finish();

  // Call it before a write replaces this tensor's history.
  static void note_history(const Tensor& base);

 private:
  Rehearsal* outer_;
  std::vector<std::pair<std::weak_ptr<TensorImpl>, GradientEdge>> histories_;
  StateLog log_;
  std::optional<StateLogger> logger_{log_};
};

}  // namespace weft::autograd
