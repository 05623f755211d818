#include <numeric>

#include "weft/autograd/tape.h"
#include "weft/kernels/formula.h"
#include "weft/nn/norm.h"
#include "weft/nn/norm_math.h"

namespace weft::nn {
namespace {

using autograd::Saved;
using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

constexpr const char* kOp = "layer_norm";

// Inputs: x, weight, bias. Outputs: y, and each row's mean and inverse deviation.
constexpr Formula kForward(kOp, [](Builder& b) {
  b.iterate(b.input(0).sizes(), b.attribute(0));
  const Expr x = b.load(0);
  const auto [mean, variance] = moments_of(b, x);
  const Expr inverse_deviation = rsqrt(variance + b.scalar(0, x.dtype()));
  Expr y = (x - mean) * inverse_deviation;
  if (b.input(1).defined) y = y * b.load(1);
  b.store(0, b.input(2).defined ? y + b.load(2) : y);
  b.store_kept(1, mean);
  b.store_kept(2, inverse_deviation);
});

// Inputs of both gradients: x, weight, y's gradient, mean, inverse deviation.
Expr normalized_input(Builder& b) {
  b.iterate(b.input(0).sizes(), b.attribute(0));
  const Expr x = b.load(0), mean = b.load(3);
  return (x - mean) * b.load(4);
}

constexpr Formula kInputGradient("layer_norm_backward", [](Builder& b) {
  const Expr normalized = normalized_input(b), grad = b.load(2);
  const auto mean = [&](const Expr& terms) { return sum(terms) / b.constant(b.reduced_count(), grad.dtype()); };
  b.store(0, gradient_through_statistics(b.input(1).defined ? grad * b.load(1) : grad, normalized, b.load(4), mean));
});

constexpr Formula kParameterGradients("layer_norm_backward", [](Builder& b) {
  const Expr normalized = normalized_input(b), grad = b.load(2);
  b.store(0, sum(grad * normalized));
  b.store(1, sum(grad));
});

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
  check_floating(kOp, x);
  check_eps(kOp, eps);
  const int leading = x.dim() - normalized_shape.size();
  if (normalized_shape.empty() || leading < 0 || x.sizes().slice(leading, x.dim()) != normalized_shape) {
    fail(kOp, "shape ", x.sizes(), " does not end in the normalized shape ", normalized_shape);
  }
  check_parameter(kOp, x, weight, normalized_shape);
  check_parameter(kOp, x, bias, normalized_shape);

  const DimMask rows = all_dims(leading), within = all_dims(x.dim()) & ~rows;
  const bool tracked = autograd::tracks({x, weight, bias});
  const auto statistic = [&] {
    return allocate_if(tracked, reduced_sizes(x.sizes(), within, true), kernels::compute_type(x.dtype()), x.device());
  };
  const Tensor mean = statistic(), inverse_deviation = statistic();
  Tensor y = allocate(kOp, x.sizes(), x.dtype(), x.device());
  submit({kForward, {x, weight, bias}, {y, mean, inverse_deviation}, {within}, {eps}});
  if (!tracked) return y;

  const std::array dtypes = {weight.defined() ? weight.dtype() : x.dtype(), bias.defined() ? bias.dtype() : x.dtype()};
  autograd::record(kOp, {y}, {x, weight, bias},
                   [=, saved_x = Saved(x), saved_weight = Saved(weight)](autograd::Backward& backward) {
                     const Tensor x = *saved_x, weight = *saved_weight, &grad = backward.grad();
                     if (is_grad_enabled()) {
                       Shape dims = normalized_shape;
                       std::iota(dims.begin(), dims.end(), leading);
                       const ComposedNorm norm(x, dims, eps);
                       backward.give(0, norm.input_gradient(weight.defined() ? grad * weight : grad));
                       backward.give(1, grad * norm.normalized);
                       backward.give(2, grad);
                       return;
                     }
                     const std::array<TensorRef, 5> inputs = {x, weight, grad, mean, inverse_deviation};
                     std::array grads = {allocate_if(backward.needs(0), x.sizes(), x.dtype(), x.device()),
                                         allocate_if(backward.needs(1), normalized_shape, dtypes[0], x.device()),
                                         allocate_if(backward.needs(2), normalized_shape, dtypes[1], x.device())};
                     if (backward.needs(0)) submit({kInputGradient, inputs, {grads[0]}, {within}});
                     if (backward.needs(1) || backward.needs(2))
                       submit({kParameterGradients, inputs, {grads[1], grads[2]}, {rows}});
                     for (size_t input = 0; input < grads.size(); ++input)
                       backward.give(input, std::move(grads[input]));
                   });
  return y;
}

}  // namespace weft::nn
