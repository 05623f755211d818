#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "weft/core/state.h"
#include "weft/core/tensor.h"

namespace weft::optim {

class StateReader;

// Updates parameters from their gradients, all of one group and device in a launch or two. Parameters without a
// gradient, such as frozen ones, are skipped. So is the whole update on a GPU that has met a bad index of which the
// host has not yet been told.
class Optimizer : public Stateful {
 public:
  // Drops the gradients, computes the loss, calls backward() and returns the loss.
  using Closure = std::function<Tensor()>;

  Optimizer(const Optimizer&) = delete;
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(const Optimizer&) = delete;
  Optimizer& operator=(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  // One update from the present gradients, which it leaves in place. It does not wait for a GPU.
  void step() { update_all({}); }
  // Calls the closure first, and returns its loss.
  virtual Tensor step(const Closure& closure);
  // A step that changes nothing if `skip`, a 0-d bool on the parameters' device, is true. The host does not read it.
  void step_unless(const Tensor& skip);
  // Whether only step(closure) works.
  virtual bool needs_closure() const { return false; }
  // Drops the gradients, which frees their memory.
  void zero_grad();

  // Those of all groups, in order.
  std::vector<Tensor> parameters() const;
  size_t group_count() const { return group_ends_.size(); }

  // The learning rate of one group, or of the first.
  virtual double lr(size_t group) const = 0;
  double lr() const { return lr(0); }
  // For one group, or by default for all.
  void set_lr(double lr, std::optional<size_t> group = {});
  // For Adam and AdamW, this is the first beta.
  virtual void set_momentum(double momentum, size_t group) = 0;

  // The options and each parameter's state, but not the parameters. docs/optim.md lists the keys.
  StateDict state_dict() override;
  std::function<void()> prepare_load(const StateDict& state) final;

  // A parameter and its state. State is made on first use, in at least float32, and follows the parameter's device.
  struct Slot {
    Tensor parameter;
    std::array<Tensor, 3> buffers;
    Tensor steps;

    // Like the parameter, and zero at first. Undefined unless it `is_used`.
    const Tensor& buffer(size_t number, bool is_used = true);
    // The count of its updates, which is `initial` at first.
    const Tensor& counter(int64_t initial = 0);
  };

 protected:
  // How a StateDict names a slot's buffers, and what it must hold of a parameter that has any state.
  struct StateKeys {
    std::array<const char*, 3> buffers = {};
    size_t required_buffers = 0;
    bool requires_steps = false;
  };

  Optimizer(const char* name, StateKeys keys) : name_(name), keys_(keys) {}

  const char* name() const { return name_; }
  // `group` itself, or an error if there is none of that number.
  size_t existing(size_t group) const;
  // Adds a group for each list, or throws and adds none.
  void add_parameters(List<List<Tensor>> groups);
  // Calls the closure with gradients on, and checks its result.
  Tensor evaluate(const Closure& closure) const;

  // For slots of one device, each with a gradient. `skip` may be undefined.
  virtual void update(size_t group, List<Slot*> slots, const Tensor& skip) = 0;
  virtual void store_lr(double lr, size_t group) = 0;
  // Returns the action that takes on what it read.
  virtual std::function<void()> read_state(StateReader& reader);

 private:
  size_t group_start(size_t group) const { return group == 0 ? 0 : group_ends_[group - 1]; }
  void check_gradients() const;
  void update_all(const Tensor& skip);
  Slot read_slot(StateReader& reader, size_t number) const;

  const char* name_;
  StateKeys keys_;
  std::vector<Slot> slots_;
  std::vector<size_t> group_ends_;
};

// Throws unless `lr` can be a learning rate.
void check_lr(const char* op, double lr);

}  // namespace weft::optim
