#pragma once

// What the normalization layers share.

#include <cmath>

#include "weft/core/tensor_factory.h"
#include "weft/kernels/builder.h"
#include "weft/ops/pointwise.h"

namespace weft::nn {

struct Moments {
  kernels::Expr mean, variance;
};

inline Moments moments_of(kernels::Builder& b, const kernels::Expr& x) {
  const kernels::Expr count = b.constant(b.reduced_count(), x.dtype());
  return {sum(x) / count, squared_deviations(x) / count};
}

// The gradient of x, from the gradient of the normalized x. It serves Exprs and Tensors, given a way to average.
template <class T, class Mean>
T gradient_through_statistics(const T& grad, const T& normalized, const T& inverse_deviation, const Mean& mean,
                              bool centers = true) {
  return ((centers ? grad - mean(grad) : grad) - normalized * mean(grad * normalized)) * inverse_deviation;
}

// The same in tensor ops alone, so that it can be differentiated again.
struct ComposedNorm {
  ComposedNorm(const Tensor& x, const Dims& dims, double eps, bool centers = true) : dims(dims), centers(centers) {
    const Tensor wide = x.to(kernels::compute_type(x.dtype())),
                 centered = centers ? wide - wide.mean(dims, true) : wide;
    inverse_deviation = rsqrt(square(centered).mean(dims, true) + eps);
    normalized = centered * inverse_deviation;
  }

  Tensor input_gradient(const Tensor& grad) const {
    return gradient_through_statistics(
        grad, normalized, inverse_deviation, [&](const Tensor& t) { return t.mean(dims, true); }, centers);
  }

  Dims dims;
  bool centers;
  Tensor inverse_deviation, normalized;
};

// A weight, bias or statistic: undefined, or of this shape, on x's device, and of x's dtype or the one it computes in.
inline void check_parameter(const char* op, const Tensor& x, const Tensor& parameter, const Shape& sizes) {
  if (!parameter.defined()) return;
  (parameter.dtype() == kernels::compute_type(x.dtype()) ? check_same_device : check_same_kind)(op, x, parameter);
  if (parameter.sizes() != sizes)
    fail(op, "an input of shape ", x.sizes(), " needs parameters of shape ", sizes, ", but one has ",
         parameter.sizes());
}

inline void check_finite_eps(const char* op, double eps) {
  if (!std::isfinite(eps)) fail(op, "eps must be finite, but is ", eps);
}

// An optional output.
inline Tensor allocate_if(bool needed, const Shape& sizes, DType dtype, Device device) {
  return needed ? allocate("backward", sizes, dtype, device) : Tensor();
}

}  // namespace weft::nn
