#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "weft/compile/recording.h"
#include "weft/kernels/program.h"

namespace weft::compiler {

// What becomes one launch: a library call or hand-written kernel, or else programs that do not depend on each other.
// A program's operands are slots, and its scalars are positions in the recording's.
struct Task {
  std::optional<Call> call;
  std::vector<kernels::Program> programs;
  // Tasks of one branch run in turn.
  int branch = 0;
  // For reports.
  std::vector<std::string> ops, not_fused;

  bool is_empty() const { return !call && programs.empty(); }
};

// The work on its way from a script to a plan. The tasks are always in an order in which they may run.
struct Work {
  Device device;
  Settings settings;
  std::vector<Slot> slots;
  std::vector<Task> tasks;

  int add_temporary(int64_t bytes);
};

// Stands for the device's fault flag, which checks write. It is read by what must not happen after a failed check:
// on a GPU, what asks for the flag; on the CPU, where a check throws, every change that outlives it.
inline constexpr int kFaultSlot = -2;

struct Effects {
  std::set<int> reads, writes;
};

Effects effects_of(const Task& task, const Work& work);

// Finds, for tasks added in order, the earlier ones that each must follow.
class Hazards {
 public:
  // The tasks that last wrote what these effects read, and all that they must follow.
  std::set<int> producers_for(const Effects& effects) const;
  std::set<int> predecessors_for(const Effects& effects) const;
  void add(int task, const Effects& effects);

 private:
  struct Uses {
    int writer = -1;
    std::vector<int> readers;
  };

  std::map<int, Uses> uses_;
};

// For each task, the earlier ones that it must follow.
using Dependencies = std::vector<std::set<int>>;
Dependencies dependencies_of(const std::vector<Task>& tasks, const Work& work);

// The signature that a call's primitive sees.
Signature signature_of(const Call& call, const Work& work);

}  // namespace weft::compiler
