#pragma once

#include <string>
#include <vector>

#include "weft/optim/optimizer.h"
#include "weft/optim/state_io.h"

namespace weft::optim {

// Parameters with options of their own.
template <class Options>
struct ParamGroup {
  std::vector<Tensor> params;
  Options options = {};
};

// What the keys of a group start with in a StateDict.
std::string group_prefix(size_t group);

// An optimizer that keeps one Options for each group.
template <class Options>
class Grouped : public Optimizer {
 public:
  // Options that it leaves out get their defaults, not the first group's values.
  virtual void add_param_group(List<Tensor> parameters, const Options& options = {}) {
    add_groups({{{parameters.begin(), parameters.end()}, options}});
  }

  // New options are checked as the constructor's are, and apply from the next step.
  const Options& options(size_t group = 0) const { return options_[existing(group)]; }
  void set_options(const Options& options, size_t group = 0) { options_[existing(group)] = checked(options); }

  using Optimizer::lr;
  double lr(size_t group) const final { return options(group).lr; }

  void set_momentum(double momentum, size_t group) final {
    Options changed = options(group);
    momentum_in(changed) = momentum;
    set_options(changed, group);
  }

  StateDict state_dict() override {
    StateDict state = Optimizer::state_dict();
    for (size_t group = 0; group < options_.size(); ++group)
      write_fields(state, group_prefix(group), fields_of(options_[group]));
    return state;
  }

 protected:
  using Optimizer::Optimizer;

  // Adds all of them, or throws and adds none.
  void add_groups(List<ParamGroup<Options>> groups) {
    std::vector<List<Tensor>> parameters;
    std::vector<Options> options;
    for (const ParamGroup<Options>& group : groups) {
      parameters.emplace_back(group.params);
      options.push_back(checked(group.options));
    }
    add_parameters(parameters);
    options_.append_range(options);
  }

  std::function<void()> read_state(StateReader& reader) override {
    const std::function<void()> load_slots = Optimizer::read_state(reader);
    std::vector<Options> options(options_.size());
    for (size_t group = 0; group < options.size(); ++group) {
      reader.read_fields(group_prefix(group), fields_of(options[group]));
      check(kLoadOp, options[group]);
    }
    return [this, load_slots, options] {
      load_slots();
      for (size_t group = 0; group < options.size(); ++group) options_[group] = options[group];
    };
  }

 private:
  virtual std::vector<Field> fields_of(Options& options) const = 0;
  virtual double& momentum_in(Options& options) const = 0;
  // What the options must meet besides being finite and not negative.
  virtual void check(const char* op, const Options& options) const = 0;

  Options checked(Options options) const {
    check_lr(name(), options.lr);
    check_fields(name(), fields_of(options));
    check(name(), options);
    return options;
  }

  void store_lr(double lr, size_t group) final { options_[group].lr = lr; }

  std::vector<Options> options_;
};

}  // namespace weft::optim
