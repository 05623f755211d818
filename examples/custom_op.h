#pragma once

// One function, x / (1 + |x|), made into an op in each of the three ways. custom_op_test.cc checks them all.

#include "weft/weft.h"

namespace weft::examples {

// 1. A scalar formula. It runs on both devices in every floating type, and fuses like a built-in op.
inline Tensor softsign_formula(const Tensor& x) {
  static const PointwiseOp& op = pointwise_op(
      "softsign", [](Expr x) { return x / (1 + abs(x)); }, [](const auto& v) { return v.grad / square(1 + abs(v.x)); });
  return op({x});
}

// The gradient for the other two. It is in tensor ops, so it can be differentiated again.
inline Tensor softsign_backward(const BackwardCall& call) { return call.grad() * square(1 - abs(call.output())); }

// 2. Any forward function, and its gradient.
inline Tensor softsign_lambdas(const Tensor& x) {
  static const CustomOp op("softsign", [](const Tensor& x) { return x / (1 + abs(x)); }, softsign_backward);
  return op(x);
}

// 3. A kernel of your own, here for float64. For one that nvcc compiles, pass the pointers and call.stream() to a
// function in your .cu file instead.
inline void softsign_body(const KernelCall& call) {
  constexpr const char* kSource = R"(
    extern "C" __global__ void softsign(const double* x, double* y, long long count) {
      const long long i = blockIdx.x * 256LL + threadIdx.x;
      if (i < count) y[i] = x[i] / (1 + fabs(x[i]));
    })";
  const int64_t count = call.input_sizes(0).product();
  const auto* x = call.input<double>(0);
  auto* y = call.output<double>(0);
  if (call.device().is_cuda()) return call.launch({kSource, "softsign", (count + 255) / 256}, x, y, count);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] / (1 + std::abs(x[i]));
}

inline Tensor softsign_kernel(const Tensor& x) {
  const auto forward = [](const Tensor& x) {
    Tensor y = empty(x.sizes(), x.options());
    run_kernel("softsign", softsign_body, {x}, {y});
    return y;
  };
  static const CustomOp op("softsign", forward, softsign_backward);
  return op(x);
}

}  // namespace weft::examples
