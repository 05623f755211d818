#include "weft/autograd/tape.h"
#include "weft/autograd/views.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/nn/batch_norm_problem.h"
#include "weft/nn/norm.h"
#include "weft/nn/norm_math.h"
#include "weft/ops/creation.h"

namespace weft::nn {
namespace {

using autograd::Saved;
using kernels::Builder;
using kernels::Expr;

constexpr const char* kOp = "batch_norm";

Expr load_over_channels(Builder& b) {
  b.iterate(b.input(0).sizes(), all_dims(b.input(0).sizes().size()) & ~2U);
  return b.load(0);
}

Expr weighted(Builder& b, const Expr& scale) { return b.input(1).defined ? scale * b.load_kept(1) : scale; }

constexpr kernels::Formula kForward(kOp, [](Builder& b) {
  const Expr x = load_over_channels(b);
  const bool training = b.attribute(0) != 0;
  const auto [mean, variance] = training ? moments_of(b, x) : Moments{b.load_kept(3), b.load_kept(4)};
  const Expr inverse_deviation = rsqrt(variance + b.scalar(0, x.dtype())),
             scaled = (x - mean) * weighted(b, inverse_deviation);
  b.store(0, b.input(2).defined ? scaled + b.load_kept(2) : scaled);
  if (!training) return;
  b.store_kept(1, mean);
  b.store_kept(2, inverse_deviation);
  if (!b.input(3).defined) return;
  const auto count = static_cast<double>(b.reduced_count());
  const Expr momentum = b.scalar(1, x.dtype()), unbiased = variance * b.constant(count / (count - 1), x.dtype());
  b.store_kept(3, (1 - momentum) * b.load_kept(3) + momentum * mean);
  b.store_kept(4, (1 - momentum) * b.load_kept(4) + momentum * unbiased);
});

constexpr kernels::Formula kBackward("batch_norm_backward", [](Builder& b) {
  const Expr x = load_over_channels(b), grad = b.load(2), inverse_deviation = b.load_kept(4);
  const Expr normalized = (x - b.load_kept(3)) * inverse_deviation, scale = weighted(b, inverse_deviation);
  const auto mean = [&](const Expr& terms) { return sum(terms) / b.constant(b.reduced_count(), x.dtype()); };
  b.store(0, b.attribute(0) != 0 ? gradient_through_statistics(grad, normalized, scale, mean) : grad * scale);
  b.store_kept(1, sum(grad * normalized));
  b.store_kept(2, sum(grad));
});

constexpr PerDevice kCudnnForward(kOp, nullptr, WEFT_IF_CUDA(cuda::prepare_cudnn_batch_norm));
constexpr PerDevice kCudnnBackward("batch_norm_backward", nullptr,
                                   WEFT_IF_CUDA(cuda::prepare_cudnn_batch_norm_backward));

Tensor per_channel(const Tensor& x) { return allocate(kOp, {x.size(1)}, kernels::compute_type(x.dtype()), x.device()); }

// A parameter as cuDNN wants it: present, dense and of the compute type.
Tensor for_cudnn(const Tensor& x, const Tensor& parameter, int absent) {
  const DType dtype = kernels::compute_type(x.dtype());
  return parameter.defined() ? kernels::arranged(parameter, dtype, {1})
                             : full({x.size(1)}, absent, {dtype, x.device()});
}

Tensor image_for_cudnn(const Tensor& image, const Tensor& model) {
  const Shape last = channels_last_strides(model.sizes());
  return kernels::arranged(image, image.dtype(),
                           model.layout().has_strides(last) ? last : contiguous_strides(model.sizes()));
}

struct Statistics {
  Tensor mean, inverse_deviation;
};

void forward_on_cudnn(const Tensor& y, const Statistics& batch, const std::array<TensorRef, 5>& inputs,
                      const BatchNormOptions& options) {
  const Tensor x = image_for_cudnn(inputs[0], inputs[0]), weight = for_cudnn(x, inputs[1], 1),
               bias = for_cudnn(x, inputs[2], 0);
  const std::array running = {for_cudnn(x, inputs[3], 0), for_cudnn(x, inputs[4], 1)};
  const Tensor out = y.layout().has_strides(x.strides()) ? y : allocate_like(x, x.dtype());
  const std::array<TensorRef, 5> outputs = {out, batch.mean, batch.inverse_deviation, running[0], running[1]};
  submit({kCudnnForward,
          {x, weight, bias, running[0], running[1]},
          std::span(outputs).first(options.training ? 5 : 1),
          {options.training},
          {options.eps, options.momentum}});
  if (!out.is_same(y)) kernels::copy(y, out);
  for (size_t i = 0; i < running.size() && options.training; ++i) {
    if (const Tensor& given = inputs[3 + i]; given.defined() && !given.is_same(running[i]))
      kernels::copy(given, running[i]);
  }
}

class Gradient {
 public:
  Gradient(const Tensor& x, const Tensor& weight, Statistics statistics, const BatchNormOptions& options,
           bool uses_cudnn)
      : x_(x),
        weight_(weight),
        statistics_(std::move(statistics)),
        options_(options),
        uses_cudnn_(uses_cudnn && options.training) {}

  void operator()(autograd::Backward& backward) const {
    if (is_grad_enabled()) return composed(backward);
    const Tensor x = uses_cudnn_ ? image_for_cudnn(*x_, *x_) : *x_;
    const Tensor weight = uses_cudnn_ ? for_cudnn(x, *weight_, 1) : *weight_;
    const Tensor grad = uses_cudnn_ ? image_for_cudnn(backward.grad(), x) : backward.grad();
    const auto wanted = [&](size_t input) { return uses_cudnn_ || backward.needs(input); };
    std::array grads = {wanted(0) ? allocate_like(x, x.dtype()) : Tensor(), wanted(1) ? per_channel(x) : Tensor(),
                        wanted(2) ? per_channel(x) : Tensor()};
    submit({uses_cudnn_ ? static_cast<const Primitive&>(kCudnnBackward) : kBackward,
            {x, weight, grad, statistics_.mean, statistics_.inverse_deviation},
            {grads[0], grads[1], grads[2]},
            {options_.training},
            {options_.eps}});
    for (size_t input = 0; input < grads.size(); ++input) backward.give(input, std::move(grads[input]));
  }

 private:
  void composed(autograd::Backward& backward) const {
    const Tensor x = *x_, grad = backward.grad().to(statistics_.mean.dtype());
    const Shape channels = Shape::filled(x.dim(), 1).with(1, x.size(1));
    Shape dims{0};
    for (int dim = 2; dim < x.dim(); ++dim) dims.push_back(dim);
    const Tensor scaled = weight_.holds_tensor() ? grad * (*weight_).view(channels) : grad;
    Tensor normalized;
    if (options_.training) {
      const ComposedNorm norm(x, dims, options_.eps);
      normalized = norm.normalized;
      backward.give(0, norm.input_gradient(scaled));
    } else {
      normalized = (x - statistics_.mean.view(channels)) * statistics_.inverse_deviation.view(channels);
      backward.give(0, scaled * statistics_.inverse_deviation.view(channels));
    }
    backward.give(1, (grad * normalized).sum(dims));
    backward.give(2, grad.sum(dims));
  }

  Saved x_, weight_;
  Statistics statistics_;
  BatchNormOptions options_;
  bool uses_cudnn_;
};

void check_arguments(const std::array<TensorRef, 5>& inputs, const BatchNormOptions& options) {
  const Tensor &x = inputs[0], &running_mean = inputs[3], &running_var = inputs[4];
  check_finite_eps(kOp, options.eps);
  if (x.dim() < 2) fail(kOp, "expected (N, C, ...), but the shape is ", x.sizes());
  for (const Tensor& parameter : std::span(inputs).subspan(1)) check_parameter(kOp, x, parameter, {x.size(1)});
  if (running_mean.defined() != running_var.defined() || (!options.training && !running_mean.defined())) {
    fail(kOp, "needs both running statistics, or in training neither");
  }
  if (autograd::tracks({running_mean, running_var})) fail(kOp, "running statistics cannot require a gradient");
  if (!options.training) return;
  if (x.numel() > 0 && x.numel() == x.size(1))
    fail(kOp, "training needs more than one value per channel, but the shape is ", x.sizes());
  if (!running_mean.defined()) return;
  autograd::check_write(kOp, running_mean, {});
  autograd::check_write(kOp, running_var, {running_mean});
}

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                  const Tensor& bias, BatchNormOptions options) {
  const std::array<TensorRef, 5> inputs = {x, weight, bias, running_mean, running_var};
  check_floating(kOp, x);
  if (x.sizes() == Shape{0}) return x.clone();
  check_arguments(inputs, options);
  Tensor y = allocate_like(x, x.dtype());
  Statistics used;
  if (x.numel() == 0) {
    // An empty batch says nothing about the statistics.
    options.training = false;
    used = {per_channel(x).zero_(), per_channel(x).zero_()};
  } else if (options.training) {
    used = {per_channel(x), per_channel(x)};
  }
  const bool uses_cudnn = x.device().is_cuda() && settings().vendor_kernels && x.numel() > 0;
  if (uses_cudnn) {
    forward_on_cudnn(y, used, inputs, options);
  } else if (x.numel() > 0) {
    const std::array<TensorRef, 5> outputs = {y, used.mean, used.inverse_deviation, running_mean, running_var};
    submit({kForward,
            inputs,
            std::span(outputs).first(options.training ? 5 : 1),
            {options.training},
            {options.eps, options.momentum}});
  }
  if (!autograd::tracks({x, weight, bias})) return y;
  if (!used.mean.defined())
    used = {per_channel(x).copy_(running_mean), rsqrt(running_var.to(kernels::compute_type(x.dtype())) + options.eps)};
  autograd::record(kOp, {y}, {x, weight, bias}, Gradient(x, weight, std::move(used), options, uses_cudnn));
  return y;
}

}  // namespace weft::nn
