// The shape of each schedule.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "weft/optim/schedule.h"
#include "weft/optim/state_io.h"

namespace weft::optim {
namespace {

using Setting = Schedule::Setting;
using Curve = Schedule::Curve;

void check_length(const char* op, const char* name, int64_t steps) {
  if (steps < 1) fail(op, name, " must be at least 1, but is ", steps);
}

// How much of a stretch of `length` steps lies before `step`.
double progress(double step, double length) { return step < length ? step / length : 1; }

double anneal(Anneal strategy, double from, double to, double progress) {
  return strategy == Anneal::kLinear ? std::lerp(from, to, progress)
                                     : std::lerp(to, from, (1 + std::cos(std::numbers::pi * progress)) / 2);
}

Curve cosine(const char* op, int64_t total_steps, double min_lr) {
  check_length(op, "total_steps", total_steps);
  check_fields(op, {{"min_lr", min_lr}});
  return [=](double base_lr, int64_t step) {
    return Setting{anneal(Anneal::kCos, base_lr, min_lr, progress(step, total_steps))};
  };
}

Curve scaled(const char* op, std::function<double(int64_t)> factor) {
  if (!factor) fail(op, "the function is empty");
  return [factor = std::move(factor)](double base_lr, int64_t step) { return Setting{base_lr * factor(step)}; };
}

Curve staircase(const char* op, int64_t step_size, double gamma) {
  check_length(op, "step_size", step_size);
  check_fields(op, {{"gamma", gamma}});
  return scaled(op, [=](int64_t step) {
    const int64_t drops = step / step_size;
    return std::pow(gamma, drops);
  });
}

Curve one_cycle(const char* op, int64_t total_steps, const OneCycleOptions& o) {
  check_length(op, "total_steps", total_steps);
  const double most_rising = o.three_phase ? 0.5 : 1;
  if (!(o.pct_start >= 0 && o.pct_start <= most_rising))
    fail(op, "pct_start must be in [0, ", most_rising, "], but is ", o.pct_start);
  if (!(o.div_factor > 0 && o.final_div_factor > 0)) fail(op, "div_factor and final_div_factor must be positive");
  // Every optimizer that has momentum accepts these, so a step cannot fail halfway.
  if (o.cycle_momentum && !(o.base_momentum > 0 && o.base_momentum <= o.max_momentum && o.max_momentum < 1))
    fail(op, "needs 0 < base_momentum <= max_momentum < 1, but they are ", o.base_momentum, " and ", o.max_momentum);

  // Where each phase ends.
  struct Corner {
    double step, factor, momentum;
  };
  const double peak = o.pct_start * static_cast<double>(total_steps) - 1, first = 1 / o.div_factor;
  std::vector<Corner> corners = {{0, first, o.max_momentum}, {peak, 1, o.base_momentum}};
  if (o.three_phase) corners.push_back({2 * peak, first, o.max_momentum});
  corners.push_back({static_cast<double>(total_steps - 1), first / o.final_div_factor, o.max_momentum});
  return [=](double base_lr, int64_t steps) {
    const auto step = static_cast<double>(steps);
    const auto end =
        std::find_if(corners.begin() + 1, corners.end() - 1, [&](const Corner& corner) { return step <= corner.step; });
    const Corner &from = end[-1], &to = *end;
    const double done = progress(step - from.step, to.step - from.step);
    Setting setting{base_lr * anneal(o.anneal_strategy, from.factor, to.factor, done)};
    if (o.cycle_momentum) setting.momentum = anneal(o.anneal_strategy, from.momentum, to.momentum, done);
    return setting;
  };
}

Curve warmed_up(const char* op, int64_t steps, double start_factor, Curve then) {
  if (steps < 0) fail(op, "steps must not be negative, but is ", steps);
  if (!(start_factor >= 0 && start_factor <= 1)) fail(op, "start_factor must be in [0, 1], but is ", start_factor);
  return [=, then = std::move(then)](double base_lr, int64_t step) {
    Setting setting = then(base_lr, std::max<int64_t>(step - steps, 0));
    setting.lr *= anneal(Anneal::kLinear, start_factor, 1, progress(step, steps));
    return setting;
  };
}

constexpr const char *kCosine = "CosineSchedule", *kStep = "StepSchedule", *kLambda = "LambdaSchedule",
                     *kOneCycle = "OneCycleSchedule", *kWarmup = "WarmupSchedule";

}  // namespace

CosineSchedule::CosineSchedule(Optimizer& optimizer, int64_t total_steps, double min_lr)
    : Schedule(kCosine, optimizer, cosine(kCosine, total_steps, min_lr)) {}

StepSchedule::StepSchedule(Optimizer& optimizer, int64_t step_size, double gamma)
    : Schedule(kStep, optimizer, staircase(kStep, step_size, gamma)) {}

LambdaSchedule::LambdaSchedule(Optimizer& optimizer, std::function<double(int64_t)> factor)
    : Schedule(kLambda, optimizer, scaled(kLambda, std::move(factor))) {}

OneCycleSchedule::OneCycleSchedule(Optimizer& optimizer, int64_t total_steps, const OneCycleOptions& options)
    : Schedule(kOneCycle, optimizer, one_cycle(kOneCycle, total_steps, options)) {}

WarmupSchedule::WarmupSchedule(Optimizer& optimizer, int64_t steps, double start_factor)
    : Schedule(kWarmup, optimizer,
               warmed_up(kWarmup, steps, start_factor, [](double base_lr, int64_t) { return Setting{base_lr}; })) {}

WarmupSchedule::WarmupSchedule(Schedule then, int64_t steps, double start_factor)
    : Schedule(kWarmup, std::move(then),
               [&](Curve inner) { return warmed_up(kWarmup, steps, start_factor, std::move(inner)); }) {}

}  // namespace weft::optim
