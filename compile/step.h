#pragma once

#include <memory>
#include <set>
#include <vector>

#include "weft/compile/task.h"

namespace weft::compiler {

// What changes from one run of a plan to the next.
struct Bindings {
  // Of each slot's origin.
  std::vector<void*> addresses;
  std::span<const Scalar> scalars;
  std::byte* arena = nullptr;
  std::byte* counters = nullptr;
};

// A task that is ready to launch.
class Step {
 public:
  // Compiles or plans the task.
  Step(Task task, const Work& work);

  const Task& task() const { return task_; }
  const Executable& executable() const { return *executable_; }
  bool is_library_call() const { return executable_->backend() != "weft"; }
  // The slots that it uses.
  const std::vector<int>& slots() const { return slots_; }

  void launch(const Bindings& bindings, Stream stream) const;
  // Appends every address and scalar that launch() would pass on.
  void append_arguments(const Bindings& bindings, Key& words) const;

  // Within the arena, and within the plan's counters.
  int64_t workspace_offset = 0, counters_offset = 0;
  std::set<int> dependencies;

 private:
  Task task_;
  std::shared_ptr<const Executable> executable_;
  std::vector<int> slots_;
  std::vector<size_t> scalars_;
};

}  // namespace weft::compiler
