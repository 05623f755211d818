#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/nn/class_targets.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise_op.h"
#include "weft/ops/reduce.h"

namespace weft::nn {
namespace {

using autograd::Saved;
using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

constexpr const char* kOp = "cross_entropy";

Expr is_class(Builder& b, const Expr& target) {
  const Expr label = b.index(kClassDim);
  return label == cast(target, label.dtype());
}

// Inputs: logits, target. Outputs: each row's loss, and the two terms of its log-sum-exp, which would lose digits if
// they were added.
constexpr Formula kRows(kOp, [](Builder& b) {
  b.iterate(b.input(0).sizes(), 1 << kClassDim);
  const Expr logit = b.load(0), position = checked_class(b, b.load_kept(1), b.sizes()[kClassDim]);
  // Picked in passing, not gathered, so that a plan may write the gradient over the logits.
  const Expr chosen = sum(where(is_class(b, position), logit, 0)), log_sum = log(sum_exp(logit));
  b.store_kept(0, where(position < 0, 0, log_sum - (chosen - exp_shift(logit))));
  b.store_kept(1, exp_shift(logit));
  b.store_kept(2, log_sum);
});

// Inputs: the target and the rows' losses. The attribute asks for the mean.
constexpr Formula kTotal(kOp, [](Builder& b) {
  b.iterate(b.input(0).sizes(), all_dims(b.input(0).sizes().size()));
  const Expr count = sum(cast(!is_ignored(b, b.load(0)), kInt64)), total = sum(b.load(1));
  b.store(0, b.attribute(0) != 0 ? total / count : total);
});

// Inputs: logits, target, the two terms, the loss's gradient and any divisor.
constexpr Formula kBackward("cross_entropy_backward", [](Builder& b) {
  b.iterate(b.input(0).sizes(), 1 << kClassDim);
  const Expr logit = b.load(0), target = b.load_kept(1), shift = b.load_kept(2), log_sum = b.load_kept(3);
  const Expr grad = b.input(4).sizes().empty() ? b.load(4) : b.load_kept(4);
  const Expr scale = b.input(5).defined ? grad / b.load(5) : grad, probability = exp(logit - shift - log_sum);
  b.store(0, where(is_ignored(b, target), 0, where(is_class(b, target), probability - 1, probability) * scale));
});

Tensor composed_gradient(const Tensor& logits, const Tensor& target, const Tensor& scale, int64_t ignore_index) {
  const Tensor labels = arange(logits.size(kClassDim), {kInt64, logits.device()})
                            .view(Shape::filled(logits.dim(), 1).with(kClassDim, -1));
  const Tensor wanted = target.unsqueeze(kClassDim), probabilities = softmax(logits, kClassDim);
  const Tensor slope = probabilities - (labels == wanted).to(probabilities.dtype());
  return where(wanted == ignore_index, 0, slope * (scale.dim() == 0 ? scale : scale.unsqueeze(kClassDim)));
}

// The common case, in one pass over the logits each way.
Tensor fused(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  const DType wide = kernels::compute_type(logits.dtype()), dtype = loss_type(logits.dtype());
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
                     // Counting again need not wait for the total, so under compile this can join the rows' kernel.
                     const Tensor count =
                         is_mean ? ClassTargets{target, {}, ignored}.total_weight(shift.dtype()) : Tensor();
                     if (is_grad_enabled())
                       return composed_gradient(logits.to(shift.dtype()), target,
                                                count.defined() ? grad / clamp(count, 1) : grad, ignored);
                     Tensor result = allocate_like(logits, logits.dtype());
                     submit({kBackward, {logits, target, shift, log_sum, grad, count}, {result}, {}, {ignored}});
                     return result;
                   });
  return loss;
}

// A class of probability 0 adds nothing, even if it is impossible.
constinit const PointwiseOp kSurprise(
    kOp, kFloatOnlyTyping, [](Expr x, Expr y) { return where(y == 0, 0, -x * y); },
    [](const auto& v) { return -v.grad * v.y; }, [](const auto& v) { return -v.grad * v.x; });

// Each row's loss against probabilities that broadcast to its classes.
Tensor against_probabilities(const Tensor& logs, const Operand& probabilities, const Tensor& weight) {
  if (!weight.defined()) return kSurprise({logs, probabilities}).sum(kClassDim);
  const Tensor weights = weight.to(logs.dtype()).view(Shape::filled(logs.dim(), 1).with(kClassDim, weight.numel()));
  return kSurprise({logs, weights * probabilities}).sum(kClassDim);
}

Tensor composed(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  const Tensor logs = log_softmax(logits.to(kernels::compute_type(logits.dtype())), kClassDim);
  const double smoothing = options.label_smoothing, share = smoothing / static_cast<double>(logs.size(kClassDim));
  if (is_floating(target.dtype())) {
    const Tensor given = target.to(logs.dtype()), smooth = smoothing == 0 ? given : given * (1 - smoothing) + share;
    return reduce_losses(against_probabilities(logs, smooth, options.weight), options.reduction);
  }
  const ClassTargets classes{target, options.weight, options.ignore_index};
  Tensor rows = classes.pick(kOp, logs);
  if (smoothing > 0) {
    rows = rows * (1 - smoothing) +
           where(target == options.ignore_index, 0, against_probabilities(logs, share, options.weight));
  }
  return classes.reduce(rows, options.reduction);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  check_class_loss(kOp, logits, target, options.weight, true);
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
    fail(kOp, "label_smoothing must be from 0 to 1, but is ", options.label_smoothing);
  if (logits.dim() == 1) return cross_entropy(logits.unsqueeze(0), target.unsqueeze(0), options).view({});
  const bool is_plain = !is_floating(target.dtype()) && !options.weight.defined() && options.label_smoothing == 0 &&
                        options.reduction != Reduce::kBatchMean;
  return is_plain ? fused(logits, target, options) : composed(logits, target, options).to(loss_type(logits.dtype()));
}

}  // namespace weft::nn
