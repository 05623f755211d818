#pragma once

#include "weft/optim/optimizer.h"

namespace weft::optim {

// Lowers an optimizer's learning rate along half a cosine wave, from its present value to `min_lr` in `total_steps`,
// and then keeps it there. The optimizer must outlive the schedule.
class CosineSchedule {
 public:
  CosineSchedule(Optimizer& optimizer, int64_t total_steps, double min_lr = 0);

  // Call it after each step of the optimizer.
  void step();

 private:
  Optimizer* optimizer_;
  double max_lr_, min_lr_;
  int64_t total_steps_, steps_ = 0;
};

}  // namespace weft::optim
