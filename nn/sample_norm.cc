// Norms whose statistics come from one sample.

#include <limits>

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

// The attributes of all three are the reduced dimensions, and whether the mean is subtracted.
bool centers(const Builder& b) { return b.attribute(1) != 0; }
Expr mean_of(Builder& b, const Expr& terms) { return sum(terms) / b.constant(b.reduced_count(), terms.dtype()); }

// Inputs: x, weight, bias. Outputs: y, and each row's mean and inverse deviation.
void forward(Builder& b) {
  b.iterate(b.input(0).sizes(), b.attribute(0));
  const Expr x = b.load(0);
  const auto [mean, variance] = centers(b) ? moments_of(b, x) : Moments{0, mean_of(b, square(x))};
  const Expr inverse_deviation = rsqrt(variance + b.scalar(0, x.dtype()));
  Expr y = (centers(b) ? x - mean : x) * inverse_deviation;
  if (b.input(1).defined) y = y * b.load(1);
  b.store(0, b.input(2).defined ? y + b.load(2) : y);
  b.store_kept(1, mean);
  b.store_kept(2, inverse_deviation);
}

// Inputs of both gradients: x, weight, y's gradient, mean, inverse deviation.
Expr normalized_input(Builder& b) {
  b.iterate(b.input(0).sizes(), b.attribute(0));
  const Expr x = b.load(0), centered = centers(b) ? x - b.load(3) : x;
  return centered * b.load(4);
}

void input_gradient(Builder& b) {
  const Expr normalized = normalized_input(b), grad = b.load(2);
  b.store(0, gradient_through_statistics(
                 b.input(1).defined ? grad * b.load(1) : grad, normalized, b.load(4),
                 [&](const Expr& terms) { return mean_of(b, terms); }, centers(b)));
}

void parameter_gradients(Builder& b) {
  const Expr normalized = normalized_input(b), grad = b.load(2);
  b.store(0, sum(grad * normalized));
  b.store(1, sum(grad));
}

struct Kind {
  constexpr Kind(const char* op, const char* backward, bool centers)
      : op(op),
        centers(centers),
        forward(op, nn::forward),
        input_gradient(backward, nn::input_gradient),
        parameter_gradients(backward, nn::parameter_gradients) {}

  const char* op;
  bool centers;
  Formula forward, input_gradient, parameter_gradients;
};

constexpr Kind kLayer("layer_norm", "layer_norm_backward", true), kRms("rms_norm", "rms_norm_backward", false),
    kGroup("group_norm", "group_norm_backward", true);

// The statistics are over the dimensions `within`, and the parameters broadcast along `shared`.
struct Norm {
  const Kind& kind;
  DimMask within, shared;
  double eps;

  Tensor run(const Tensor& x, const Shape& strides, const Tensor& weight, const Tensor& bias) const;
  void composed_backward(autograd::Backward& backward, const Tensor& x, const Tensor& weight) const;
};

void Norm::composed_backward(autograd::Backward& backward, const Tensor& x, const Tensor& weight) const {
  Shape dims;
  for (int dim = 0; dim < x.dim(); ++dim) {
    if (has_dim(within, dim)) dims.push_back(dim);
  }
  const ComposedNorm norm(x, dims, eps, kind.centers);
  const Tensor& grad = backward.grad();
  backward.give(0, norm.input_gradient(weight.defined() ? grad * weight : grad));
  backward.give(1, grad * norm.normalized);
  backward.give(2, grad);
}

Tensor Norm::run(const Tensor& x, const Shape& strides, const Tensor& weight, const Tensor& bias) const {
  check_finite_eps(kind.op, eps);
  const bool tracked = autograd::tracks({x, weight, bias});
  const auto statistic = [&](bool needed) {
    return allocate_if(needed, reduced_sizes(x.sizes(), within, true), kernels::compute_type(x.dtype()), x.device());
  };
  const Tensor mean = statistic(tracked && kind.centers), inverse_deviation = statistic(tracked);
  Tensor y = allocate(kind.op, x.sizes(), strides, x.dtype(), x.device());
  submit({kind.forward, {x, weight, bias}, {y, mean, inverse_deviation}, {within, kind.centers}, {eps}});
  if (!tracked) return y;

  const auto model_of = [&](const Tensor& parameter) {
    return parameter.defined() ? std::pair(parameter.sizes(), parameter.dtype()) : std::pair(Shape(), x.dtype());
  };
  autograd::record(kind.op, {y}, {x, weight, bias},
                   [*this, strides, mean, inverse_deviation, models = std::array{model_of(weight), model_of(bias)},
                    saved = std::array{Saved(x), Saved(weight)}](autograd::Backward& backward) {
                     const Tensor x = *saved[0], weight = *saved[1];
                     if (is_grad_enabled()) return composed_backward(backward, x, weight);
                     const std::array<TensorRef, 5> inputs = {x, weight, backward.grad(), mean, inverse_deviation};
                     std::array grads = {
                         backward.needs(0) ? allocate("backward", x.sizes(), strides, x.dtype(), x.device()) : Tensor(),
                         allocate_if(backward.needs(1), models[0].first, models[0].second, x.device()),
                         allocate_if(backward.needs(2), models[1].first, models[1].second, x.device())};
                     if (backward.needs(0)) submit({kind.input_gradient, inputs, {grads[0]}, {within, kind.centers}});
                     if (backward.needs(1) || backward.needs(2))
                       submit({kind.parameter_gradients, inputs, {grads[1], grads[2]}, {shared, kind.centers}});
                     for (size_t input = 0; input < grads.size(); ++input)
                       backward.give(input, std::move(grads[input]));
                   });
  return y;
}

Tensor over_last_dims(const Kind& kind, const Tensor& x, const Shape& sizes, const Tensor& weight, const Tensor& bias,
                      double eps) {
  const int leading = x.dim() - sizes.size();
  if (sizes.empty() || leading < 0 || x.sizes().slice(leading, x.dim()) != sizes)
    fail(kind.op, "shape ", x.sizes(), " does not end in the normalized shape ", sizes);
  check_parameter(kind.op, x, weight, sizes);
  check_parameter(kind.op, x, bias, sizes);
  const DimMask rows = all_dims(leading);
  return Norm{kind, all_dims(x.dim()) & ~rows, rows, eps}.run(x, contiguous_strides(x.sizes()), weight, bias);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
  check_floating(kLayer.op, x);
  return over_last_dims(kLayer, x, normalized_shape, weight, bias, eps);
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight, std::optional<double> eps) {
  check_floating(kRms.op, x);
  const double rounding =
      x.dtype() == kFloat64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  return over_last_dims(kRms, x, normalized_shape, weight, {}, eps.value_or(rounding));
}

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double eps) {
  check_floating(kGroup.op, x);
  if (x.dim() < 2 || groups < 1 || x.size(1) % groups != 0)
    fail(kGroup.op, "the channels of shape ", x.sizes(), " do not divide into ", groups, " groups");
  const Shape split{groups, x.size(1) / groups};
  const auto per_channel = [&](const Tensor& parameter) {
    check_parameter(kGroup.op, x, parameter, {x.size(1)});
    return parameter.defined() ? parameter.view(split + Shape::filled(x.dim() - 2, 1)) : parameter;
  };
  const Tensor grouped = x.unflatten(1, split);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): splitting always works
  const Shape strides = *Layout{x.sizes(), dense_strides_like(x.layout())}.view_strides(grouped.sizes());
  const DimMask all = all_dims(grouped.dim());
  return Norm{kGroup, all & ~0b011U, all & ~0b110U, eps}
      .run(grouped, strides, per_channel(weight), per_channel(bias))
      .view(x.sizes());
}

}  // namespace weft::nn
