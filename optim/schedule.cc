#include "weft/optim/schedule.h"

#include <cmath>
#include <numbers>

#include "weft/core/error.h"

namespace weft::optim {

CosineSchedule::CosineSchedule(Optimizer& optimizer, int64_t total_steps, double min_lr)
    : optimizer_(&optimizer), max_lr_(optimizer.lr()), min_lr_(min_lr), total_steps_(total_steps) {
  if (total_steps < 1) fail("CosineSchedule", "needs at least one step, but got ", total_steps);
  if (!(min_lr >= 0)) fail("CosineSchedule", "the final rate must not be negative, but is ", min_lr);
}

void CosineSchedule::step() {
  steps_ = std::min(steps_ + 1, total_steps_);
  const double progress = static_cast<double>(steps_) / static_cast<double>(total_steps_);
  optimizer_->set_lr(std::lerp(min_lr_, max_lr_, (1 + std::cos(std::numbers::pi * progress)) / 2));
}

}  // namespace weft::optim
