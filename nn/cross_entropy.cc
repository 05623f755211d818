#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/nn/loss.h"
#include "weft/ops/creation.h"
#include "weft/ops/lookup.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/reduce.h"

namespace weft::nn {
namespace {

using autograd::Saved;
using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

constexpr const char* kOp = "cross_entropy";
constexpr int kClassDim = 1;

// Scalar 0 is the ignored index.
Expr is_ignored(Builder& b, const Expr& target) { return target == b.scalar(0, kInt64); }

// Inputs: logits, target. Outputs: each row's loss, and the two terms of its log-sum-exp, which would lose digits if
// they were added.
constexpr Formula kRows(kOp, [](Builder& b) {
  b.iterate(b.input(0).sizes(), 1 << kClassDim);
  const Expr logit = b.load(0), target = b.load_kept(1), classes = b.constant(b.sizes()[kClassDim], kInt64);
  const Expr is_valid = is_ignored(b, target) | ((target >= 0) & (target < classes));
  const Expr label = require(target, is_valid, classes, "target {} is out of range for {} classes");
  const Expr position = where(is_ignored(b, target), -1, label);
  const Shape& strides = b.input(0).strides();
  const Expr chosen = b.gather(0, strides.with(kClassDim, 0), position, strides[kClassDim]),
             log_sum = log(sum_exp(logit));
  b.store_kept(0, where(position < 0, 0, log_sum - (chosen - exp_shift(logit))));
  b.store_kept(1, exp_shift(logit));
  b.store_kept(2, log_sum);
});

Expr count_of_targets(Builder& b) {
  b.iterate(b.input(0).sizes(), all_dims(b.input(0).sizes().size()));
  return sum(cast(!is_ignored(b, b.load(0)), kInt64));
}

// Inputs: the target and the rows' losses. The attribute asks for the mean.
constexpr Formula kTotal(kOp, [](Builder& b) {
  const Expr count = count_of_targets(b), total = sum(b.load(1));
  b.store(0, b.attribute(0) != 0 ? total / count : total);
});

// The gradient counts for itself, so that it need not wait for the total and under compile can join the rows' kernel.
constexpr Formula kCount("count_targets", [](Builder& b) { b.store(0, count_of_targets(b)); });

// Inputs: logits, target, the two terms, the loss's gradient and any divisor.
constexpr Formula kBackward("cross_entropy_backward", [](Builder& b) {
  b.iterate(b.input(0).sizes(), 1 << kClassDim);
  const Expr logit = b.load(0), target = b.load_kept(1), shift = b.load_kept(2), log_sum = b.load_kept(3);
  const Expr grad = b.input(4).sizes().empty() ? b.load(4) : b.load_kept(4);
  const Expr scale = b.input(5).defined ? grad / b.load(5) : grad, probability = exp(logit - shift - log_sum);
  const Expr label = b.index(kClassDim);
  b.store(0, where(is_ignored(b, target), 0,
                   where(label == cast(target, label.dtype()), probability - 1, probability) * scale));
});

Tensor composed_gradient(const Tensor& logits, const Tensor& target, const Tensor& scale, int64_t ignore_index) {
  const Tensor labels = arange(logits.size(kClassDim), {kInt64, logits.device()})
                            .view(Shape::filled(logits.dim(), 1).with(kClassDim, -1));
  const Tensor wanted = target.unsqueeze(kClassDim), probabilities = softmax(logits, kClassDim);
  const Tensor slope = probabilities - (labels == wanted).to(probabilities.dtype());
  return where(wanted == ignore_index, 0, slope * (scale.dim() == 0 ? scale : scale.unsqueeze(kClassDim)));
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& target, CrossEntropyOptions options) {
  check_floating(kOp, logits);
  check_index(kOp, logits, target);
  if (logits.dim() == 1 && target.dim() == 0)
    return cross_entropy(logits.unsqueeze(0), target.unsqueeze(0), options).view({});
  if (logits.dim() < 2 || target.sizes() != reduced_sizes(logits.sizes(), 1 << kClassDim, false)) {
    fail(kOp, "logits of shape ", logits.sizes(), " do not fit a target of shape ", target.sizes());
  }
  const DType wide = kernels::compute_type(logits.dtype()), dtype = Autocast::dtype() ? wide : logits.dtype();
  const auto make = [&](const Shape& sizes, DType type) { return allocate(kOp, sizes, type, logits.device()); };
  const bool reduces = options.reduction != Reduce::kNone;
  const Tensor rows = make(target.sizes(), reduces ? wide : dtype), shift = make(target.sizes(), wide),
               log_sum = make(target.sizes(), wide);
  submit({kRows, {logits, target}, {rows, shift, log_sum}, {}, {options.ignore_index}});
  Tensor loss = reduces ? make({}, dtype) : rows;
  const bool is_mean = options.reduction == Reduce::kMean;
  if (reduces) submit({kTotal, {target, rows}, {loss}, {is_mean}, {options.ignore_index}});
  if (!autograd::tracks({logits})) return loss;

  autograd::record(kOp, {loss}, {logits},
                   [shift, log_sum, is_mean, ignored = options.ignore_index,
                    saved = std::array{Saved(logits), Saved(target)}](const Tensor& grad) {
                     const Tensor logits = *saved[0], target = *saved[1];
                     const Tensor count = is_mean ? allocate(kOp, {}, shift.dtype(), shift.device()) : Tensor();
                     if (is_mean) submit({kCount, {target}, {count}, {}, {ignored}});
                     if (is_grad_enabled())
                       return composed_gradient(logits.to(shift.dtype()), target,
                                                count.defined() ? grad / clamp(count, 1) : grad, ignored);
                     Tensor result = allocate_like(logits, logits.dtype());
                     submit({kBackward, {logits, target, shift, log_sum, grad, count}, {result}, {}, {ignored}});
                     return result;
                   });
  return loss;
}

}  // namespace weft::nn
