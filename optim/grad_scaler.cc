#include "weft/optim/grad_scaler.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"
#include "weft/optim/gradients.h"
#include "weft/optim/state_io.h"

namespace weft::optim {
namespace {

using kernels::Builder;
using kernels::Expr;

constexpr const char* kOp = "GradScaler";
// Between these, both the scale and its reciprocal are finite in float32.
constexpr double kLeastScale = std::numeric_limits<float>::min(), kMostScale = std::numeric_limits<float>::max();

// From the partial sums of squares, to whether any gradient is infinite or NaN.
constexpr kernels::Formula kFindOverflow("find_overflow", [](Builder& b) {
  b.iterate(b.input(0).sizes(), 1);
  b.store_kept(0, !(sum(b.load(0)) < kernels::kInfinity));
});

// Inputs: the scale, the count of good steps, and each optimizer's overflow. Scalars: growth, backoff, interval.
constexpr kernels::Formula kUpdateScale("update_scale", [](Builder& b) {
  b.iterate({});
  const Expr scale = b.load(0), good_steps = b.load(1);
  Expr overflowed = b.load(2);
  for (int input = 3; input < b.input_count(); ++input) overflowed = overflowed | b.load(input);
  const Expr is_due = good_steps + 1 >= b.scalar(2, kInt64);
  const Expr wanted = scale * where(overflowed, b.scalar(1, kFloat64), where(is_due, b.scalar(0, kFloat64), 1));
  const Expr is_usable = (wanted >= kLeastScale) & (wanted <= kMostScale);
  // A step that a bad index stopped says nothing about the scale.
  b.store(0, where(b.faulted() | (!is_usable), scale, wanted));
  b.store(1, where(b.faulted(), good_steps, where(overflowed | is_due, 0, good_steps + 1)));
});

std::vector<Field> fields_of(GradScalerOptions& options) {
  return {{"growth_factor", options.growth_factor},
          {"backoff_factor", options.backoff_factor},
          {"growth_interval", options.growth_interval}};
}

void check(const char* op, GradScalerOptions options) {
  check_fields(op, fields_of(options));
  if (!(options.init_scale >= kLeastScale && options.init_scale <= kMostScale))
    fail(op, "the scale must be positive and fit float32, but is ", options.init_scale);
  if (options.growth_factor <= 1) fail(op, "growth_factor must be above 1, but is ", options.growth_factor);
  if (options.backoff_factor == 0 || options.backoff_factor >= 1)
    fail(op, "backoff_factor must be in (0, 1), but is ", options.backoff_factor);
  if (options.growth_interval == 0) fail(op, "growth_interval must be at least 1");
}

// It has its value even if a recording that it was made in fails.
Tensor lasting(const Scalar& value, TensorOptions options) {
  const Unrecorded at_once;
  return full({}, value, options);
}

}  // namespace

GradScaler::GradScaler(Device device, const GradScalerOptions& options) : options_(options) {
  check(kOp, options);
  scale_ = lasting(options.init_scale, {kFloat32, device});
  good_steps_ = lasting(0, {kInt64, device});
}

Tensor GradScaler::scale(const Tensor& loss) const {
  check_floating(kOp, loss);
  if (!options_.enabled) return loss;
  check_same_device(kOp, scale_, loss);
  // The default scale is already too large for float16.
  return loss.to(promote_types(loss.dtype(), kFloat32)) * scale_;
}

Tensor GradScaler::get_scale() const { return options_.enabled ? scale_.clone() : ones_like(scale_); }

GradScaler::Progress* GradScaler::progress_of(const Optimizer& optimizer) {
  const auto found = std::ranges::find(progress_, &optimizer, &Progress::optimizer);
  return found == progress_.end() ? nullptr : &*found;
}

void GradScaler::unscale_(const Optimizer& optimizer) {
  if (!options_.enabled) return;
  if (optimizer.needs_closure()) fail(kOp, "cannot serve an optimizer that needs a closure");
  if (progress_of(optimizer) != nullptr) fail(kOp, "this optimizer's gradients were already unscaled; call update()");
  const Gradients grads(kOp, optimizer.parameters());
  for (const Tensor& grad : grads.tensors()) {
    check_same_device(kOp, scale_, grad);
    if (grad.dtype() == kFloat16)
      fail(kOp, "unscaled float16 gradients would underflow; keep the parameters in float32, and use Autocast");
  }
  const Tensor overflowed = allocate(kOp, {}, kBool, scale_.device());
  if (grads.tensors().empty()) {
    overflowed.zero_();
  } else {
    grads.multiply(reciprocal(scale_));
    const Tensor squares = grads.partial_squares();
    submit({kFindOverflow, {squares}, {overflowed}});
  }
  progress_.push_back({&optimizer, overflowed});
}

void GradScaler::step(Optimizer& optimizer) {
  if (!options_.enabled) return optimizer.step();
  if (progress_of(optimizer) == nullptr) unscale_(optimizer);
  Progress& progress = *progress_of(optimizer);
  if (progress.has_stepped) fail(kOp, "this optimizer has already stepped; call update()");
  optimizer.step_unless(progress.overflowed);
  progress.has_stepped = true;
}

void GradScaler::update() {
  if (!options_.enabled) return;
  if (progress_.empty()) fail(kOp, "update() needs a step() or an unscale_() before it");
  // Taken first, so that the results of a compiled call that failed cannot block the scaler for good.
  const std::vector<Progress> finished = std::exchange(progress_, {});
  std::vector<TensorRef> inputs = {scale_, good_steps_};
  for (const Progress& progress : finished) inputs.emplace_back(progress.overflowed);
  submit({kUpdateScale,
          inputs,
          {scale_, good_steps_},
          {},
          {options_.growth_factor, options_.backoff_factor, options_.growth_interval}});
}

StateDict GradScaler::state_dict() {
  StateDict state = new_state(kOp);
  write_fields(state, "", fields_of(options_));
  state.insert({{"scale", scale_.detach()}, {"growth_tracker", good_steps_.detach()}});
  return state;
}

std::function<void()> GradScaler::prepare_load(const StateDict& state) {
  StateReader reader(state, kOp);
  GradScalerOptions options = options_;
  float scale = 0;
  int64_t good_steps = 0;
  reader.read_fields("", fields_of(options));
  reader.read_fields("", {{"scale", scale}, {"growth_tracker", good_steps}});
  reader.finish();
  options.init_scale = scale;
  check(kLoadOp, options);
  return [this, options, new_scale = lasting(scale, scale_.options()),
          new_good_steps = lasting(good_steps, good_steps_.options())] {
    options_ = options;
    scale_ = new_scale;
    good_steps_ = new_good_steps;
    progress_.clear();
  };
}

}  // namespace weft::optim
