#pragma once

#include "weft/core/instruction.h"

namespace weft {

// For a scope and a thread, makes it an Error for an op, or for an op's gradient, to give NaN from values that had
// none. The error names the op. Like a bad index, it is thrown at once on the CPU, and at the next host read on a GPU.
class DetectAnomaly final : Observer {
 public:
  DetectAnomaly();
  ~DetectAnomaly() override;
  DetectAnomaly(const DetectAnomaly&) = delete;
  DetectAnomaly& operator=(const DetectAnomaly&) = delete;

 private:
  void pass_on(const Instruction& instruction) override;
};

namespace autograd {

// A backward pass is checked node by node instead, because a gradient may make a NaN and then mask it.
class AnomalyPause {
 public:
  AnomalyPause();
  ~AnomalyPause();
  AnomalyPause(const AnomalyPause&) = delete;
  AnomalyPause& operator=(const AnomalyPause&) = delete;

  // Whether there is a DetectAnomaly to pause.
  bool is_active() const { return is_active_; }

 private:
  bool is_active_;
};

// Either list may hold undefined tensors.
void check_gradients_for_nan(const char* op, List<Tensor> given, List<Tensor> made);

}  // namespace autograd
}  // namespace weft
