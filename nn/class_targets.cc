#include "weft/nn/class_targets.h"

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/ops/lookup.h"

namespace weft::nn {
namespace {

using autograd::Saved;
using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

// Inputs 0 and 1 of every formula are the target and any weights.
Expr weighted(Builder& b, const Expr& value, const Expr& position) {
  if (!b.input(1).defined) return value;
  return value * b.gather(1, Shape::filled(b.sizes().size(), 0), position, b.input(1).strides()[0]);
}

// Only one kernel of a loss reports a bad class, and the others pass over it.
Expr valid_class(Builder& b, const Expr& target, int64_t classes) {
  return where(is_ignored(b, target) | (target >= b.constant(classes, kInt64)), -1, target);
}

// Input 2 is the scores.
constexpr auto kPickBody = [](Builder& b) {
  b.iterate(b.input(0).sizes());
  const Expr position = checked_class(b, b.load(0), b.input(2).sizes()[kClassDim]);
  Shape strides = b.input(2).strides();
  strides.erase(kClassDim);
  b.store(0, 0 - weighted(b, b.gather(2, strides, position, b.input(2).strides()[kClassDim]), position));
};
constexpr Formula kPick("nll_loss", kPickBody), kPickForCrossEntropy("cross_entropy", kPickBody);

// The transpose of that. Input 2 has a value per row.
constexpr Formula kSpread("nll_loss_backward", [](Builder& b) {
  b.iterate(b.output(0).sizes(), 1 << kClassDim);
  const Expr position = valid_class(b, b.load_kept(0), b.sizes()[kClassDim]);
  b.store(0, where(b.index(kClassDim) == position, -weighted(b, b.load_kept(2), position), 0));
});

constexpr Formula kTotalWeight("count_targets", [](Builder& b) {
  b.iterate(b.input(0).sizes(), all_dims(b.input(0).sizes().size()));
  const Expr target = b.load(0), counts = cast(!is_ignored(b, target), kInt64);
  b.store(0, sum(b.input(1).defined ? weighted(b, counts, valid_class(b, target, b.input(1).sizes()[0])) : counts));
});

// Picking and spreading are linear, and each is the other's gradient.
Tensor apply(const Formula& formula, const ClassTargets& classes, const Tensor& x, const Shape& sizes, DType dtype) {
  Tensor out = allocate(formula.name(), sizes, dtype, x.device());
  submit({formula, {classes.target, classes.weight, x}, {out}, {}, {classes.ignore_index}});
  if (!autograd::tracks({x})) return out;
  autograd::record(formula.name(), {out}, {x},
                   [adjoint = &formula == &kSpread ? &kPick : &kSpread, target = Saved(classes.target),
                    weight = Saved(classes.weight), ignored = classes.ignore_index, sizes = x.sizes(),
                    dtype = x.dtype()](const Tensor& grad) {
                     return apply(*adjoint, {*target, *weight, ignored}, grad, sizes, dtype);
                   });
  return out;
}

}  // namespace

Expr checked_class(Builder& b, const Expr& target, int64_t classes) {
  const Expr limit = b.constant(classes, kInt64), is_valid = is_ignored(b, target) | ((target >= 0) & (target < limit));
  return where(is_ignored(b, target), -1, require(target, is_valid, limit, "target {} is out of range for {} classes"));
}

void check_class_loss(const char* op, const Tensor& scores, const Tensor& target, const Tensor& weight,
                      bool takes_probabilities) {
  check_floating(op, scores);
  check_same_device(op, scores, target);
  const bool is_probabilities = takes_probabilities && is_floating(target.dtype());
  if (!is_probabilities) check_index(op, scores, target);
  const int dim = std::min(scores.dim() - 1, kClassDim);
  if (dim < 0 ||
      target.sizes() != (is_probabilities ? scores.sizes() : reduced_sizes(scores.sizes(), 1 << dim, false))) {
    fail(op, "an input of shape ", scores.sizes(), " does not fit a target of shape ", target.sizes(), " and dtype ",
         target.dtype());
  }
  if (!weight.defined()) return;
  check_same_device(op, scores, weight);
  check_floating(op, weight);
  if (weight.sizes() != Shape{scores.size(dim)})
    fail(op, "a weight of shape ", weight.sizes(), " does not fit ", scores.size(dim), " classes");
  if (!is_probabilities && autograd::tracks({weight})) fail(op, "the weights of classes cannot require a gradient");
}

Tensor ClassTargets::pick(const char* op, const Tensor& scores) const {
  return apply(std::string_view(op) == kPick.name() ? kPick : kPickForCrossEntropy, *this, scores, target.sizes(),
               kernels::compute_type(scores.dtype()));
}

Tensor ClassTargets::total_weight(DType dtype) const {
  Tensor total = allocate(kTotalWeight.name(), {}, dtype, target.device());
  submit({kTotalWeight, {target, weight}, {total}, {}, {ignore_index}});
  return total;
}

Tensor ClassTargets::reduce(const Tensor& rows, Reduce reduction) const {
  return reduction == Reduce::kMean ? rows.sum() / total_weight(rows.dtype()) : reduce_losses(rows, reduction);
}

}  // namespace weft::nn
