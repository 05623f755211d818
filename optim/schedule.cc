#include "weft/optim/schedule.h"

#include <utility>

#include "weft/ops/creation.h"
#include "weft/optim/state_io.h"

namespace weft::optim {

Schedule::Schedule(const char* name, Optimizer& optimizer, Curve curve)
    : name_(name), kind_(name), optimizer_(&optimizer), curve_(std::move(curve)) {
  go_to(0);
}

Schedule::Schedule(const char* name, Schedule inner, const std::function<Curve(Curve)>& wrap)
    : Schedule(std::move(inner)) {
  name_ = name;
  kind_ = concat(name, '(', kind_, ')');
  curve_ = wrap(std::move(curve_));
  go_to(0);
}

void Schedule::step() { go_to(steps_ + 1); }

void Schedule::go_to(int64_t step) {
  adopt_new_groups();
  apply(settings_at(name_, base_lrs_, step));
  steps_ = step;
}

void Schedule::adopt_new_groups() {
  while (base_lrs_.size() < optimizer_->group_count()) base_lrs_.push_back(optimizer_->lr(base_lrs_.size()));
}

std::vector<Schedule::Setting> Schedule::settings_at(const char* op, const std::vector<double>& base_lrs,
                                                     int64_t step) const {
  std::vector<Setting> settings;
  for (const double base_lr : base_lrs) check_lr(op, settings.emplace_back(curve_(base_lr, step)).lr);
  return settings;
}

void Schedule::apply(const std::vector<Setting>& settings) {
  for (size_t group = 0; group < settings.size(); ++group) {
    const auto& [lr, momentum] = settings[group];
    // First, so that an optimizer without momentum refuses before anything has changed.
    if (momentum) optimizer_->set_momentum(*momentum, group);
    optimizer_->set_lr(lr, group);
  }
}

StateDict Schedule::state_dict() {
  adopt_new_groups();
  StateDict state = new_state(kind_);
  write_fields(state, "", {{"last_epoch", steps_}});
  std::vector<double> lrs;
  for (size_t group = 0; group < base_lrs_.size(); ++group) lrs.push_back(optimizer_->lr(group));
  state["base_lrs"] = from_span(base_lrs_, {std::ssize(base_lrs_)});
  state["last_lrs"] = from_span(lrs, {std::ssize(lrs)});
  return state;
}

std::function<void()> Schedule::prepare_load(const StateDict& state) {
  StateReader reader(state, kind_);
  const auto read_rates = [&](const char* key) {
    std::vector<double> rates = reader.list(key, kFloat64).to_vector<double>();
    if (rates.size() != optimizer_->group_count())
      reader.refuse(key, " is for ", rates.size(), " parameter groups, not ", optimizer_->group_count());
    for (const double rate : rates) check_lr(kLoadOp, rate);
    return rates;
  };
  int64_t steps = 0;
  reader.read_fields("", {{"last_epoch", steps}});
  const std::vector<double> base_lrs = read_rates("base_lrs"), lrs = read_rates("last_lrs");
  reader.finish();
  // With the saved rates, it does not matter whether the optimizer is loaded before or after.
  std::vector<Setting> settings = settings_at(kLoadOp, base_lrs, steps);
  for (size_t group = 0; group < lrs.size(); ++group) settings[group].lr = lrs[group];
  return [this, steps, base_lrs, settings] {
    apply(settings);
    base_lrs_ = base_lrs;
    steps_ = steps;
  };
}

}  // namespace weft::optim
