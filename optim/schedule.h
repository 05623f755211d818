#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weft/optim/optimizer.h"

namespace weft::optim {

// Sets each group's learning rate from the number of steps taken and the group's base rate: the one that it had when
// the schedule first saw it. The optimizer must outlive the schedule. The classes below add only constructors, so a
// Schedule can hold any of them.
class Schedule : public Stateful {
 public:
  // What a schedule gives one group at one step.
  struct Setting {
    double lr;
    std::optional<double> momentum;
  };
  // A group's setting, from its base rate and the steps taken.
  using Curve = std::function<Setting(double base_lr, int64_t step)>;

  Schedule(const Schedule&) = delete;
  Schedule(Schedule&&) = default;
  Schedule& operator=(const Schedule&) = delete;
  Schedule& operator=(Schedule&&) = default;
  virtual ~Schedule() = default;

  // Call it after each step of the optimizer, or after each epoch if its lengths are in epochs.
  void step();
  // Calls of step() so far, including those before a loaded checkpoint.
  int64_t steps() const { return steps_; }

  StateDict state_dict() final;
  // Loading also sets the optimizer's rates.
  std::function<void()> prepare_load(const StateDict& state) final;

 protected:
  Schedule(const char* name, Optimizer& optimizer, Curve curve);
  // Starts `inner` afresh, with the curve that `wrap` makes of its own.
  Schedule(const char* name, Schedule inner, const std::function<Curve(Curve)>& wrap);

 private:
  std::vector<Setting> settings_at(const char* op, const std::vector<double>& base_lrs, int64_t step) const;
  void apply(const std::vector<Setting>& settings);
  void adopt_new_groups();
  void go_to(int64_t step);

  const char* name_;
  std::string kind_;
  Optimizer* optimizer_;
  Curve curve_;
  std::vector<double> base_lrs_;
  int64_t steps_ = 0;
};

// Falls along half a cosine wave to `min_lr` in `total_steps`, and then stays there.
class CosineSchedule final : public Schedule {
 public:
  CosineSchedule(Optimizer& optimizer, int64_t total_steps, double min_lr = 0);
};

// Multiplies the rate by `gamma` every `step_size` steps.
class StepSchedule final : public Schedule {
 public:
  StepSchedule(Optimizer& optimizer, int64_t step_size, double gamma = 0.1);
};

// The base rate times factor(steps taken).
class LambdaSchedule final : public Schedule {
 public:
  LambdaSchedule(Optimizer& optimizer, std::function<double(int64_t step)> factor);
};

// How a rate moves between two values: along half a cosine wave, or a straight line.
enum class Anneal : uint8_t { kCos, kLinear };

// Those of PyTorch's OneCycleLR, whose max_lr is each group's base rate.
struct OneCycleOptions {
  // The share of the steps in which the rate rises.
  double pct_start = 0.3;
  Anneal anneal_strategy = Anneal::kCos;
  // Moves the momentum, or Adam's first beta, against the rate: it is `base_momentum` at the peak.
  bool cycle_momentum = true;
  double base_momentum = 0.85;
  double max_momentum = 0.95;
  // The peak over the first rate, and the first rate over the last.
  double div_factor = 25;
  double final_div_factor = 1e4;
  // Falls back to the first rate as fast as it rose, and only then to the last.
  bool three_phase = false;
};

// Rises to the base rate, falls far below where it began, and then stays there.
class OneCycleSchedule final : public Schedule {
 public:
  OneCycleSchedule(Optimizer& optimizer, int64_t total_steps, const OneCycleOptions& options = {});
};

// Rises in a straight line, from `start_factor` times a rate to that rate, in `steps`.
class WarmupSchedule final : public Schedule {
 public:
  // To the base rate, where it stays.
  WarmupSchedule(Optimizer& optimizer, int64_t steps, double start_factor = 1.0 / 3);
  // To the first rate of `then`, which begins when the warm-up ends.
  WarmupSchedule(Schedule then, int64_t steps, double start_factor = 1.0 / 3);
};

}  // namespace weft::optim
