#pragma once

// The two halves of an elementwise update of many parameters: Update lists the operands, and the body of its Formula
// reads them through an Element.

#include "weft/kernels/formula.h"
#include "weft/optim/optimizer.h"

namespace weft::optim {

// One element of a parameter, with its gradient and state.
class Element {
 public:
  using Expr = kernels::Expr;

  // The operands of one parameter that has this many buffers.
  static constexpr kernels::Formula::Group operands(int buffers) { return {kFirstBuffer + buffers, 1 + buffers}; }

  explicit Element(kernels::Builder& b);

  const Expr& parameter() const { return parameter_; }
  // With the sign for `maximize`, and with any weight decay added.
  Expr grad() const;
  // Counts this step too.
  Expr steps() const { return b_.load(kSteps); }
  bool has_steps() const { return b_.input(kSteps).defined; }
  Expr buffer(int number) const { return b_.load(kFirstBuffer + number); }
  bool has_buffer(int number) const { return b_.input(kFirstBuffer + number).defined; }
  Expr lr() const { return b_.scalar(kRate, parameter_.dtype()); }
  // What was passed to Update::submit.
  Expr scalar(int number) const { return b_.scalar(kFirstScalar + number, parameter_.dtype()); }
  bool flag() const { return b_.attribute(kFlag) != 0; }

  // Neither stores anything in a step that is skipped. set_buffer returns its value.
  void set_parameter(const Expr& value) const;
  Expr set_buffer(int number, const Expr& value) const;

 private:
  enum Input : uint8_t { kSkip, kSteps, kGrad, kParameter, kFirstBuffer };
  enum Attribute : uint8_t { kMaximizes, kDecays, kFlag };
  enum ScalarName : uint8_t { kRate, kDecay, kFirstScalar };

  kernels::Builder& b_;
  Expr parameter_;
};

class Update {
 public:
  // The options that every rule has.
  struct Common {
    double lr, weight_decay;
    bool maximize;
  };

  // `skip` may be undefined.
  Update(size_t parameter_count, const Tensor& skip);

  // Buffers and the counter may be undefined too. It borrows them all.
  void add(const Optimizer::Slot& slot, List<TensorRef> buffers, const Tensor& steps);
  void add(const Optimizer::Slot& slot, List<TensorRef> buffers) { add(slot, buffers, none_); }

  // Advances the counters, and then applies the rule. `flag` selects a variant of it.
  void submit(const kernels::Formula& rule, Common common, List<Scalar> scalars, bool flag = false) const;

 private:
  const Tensor& skip_;
  const Tensor none_;
  std::vector<TensorRef> inputs_, outputs_, count_inputs_, counters_;
};

}  // namespace weft::optim
