#include "weft/tests/op_record.h"
#include "weft/tests/oracles.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Custom);

TEST_P(Custom, AnOpMayHaveSeveralInputsAndOutputs) {
  const CustomOp op(
      "scale_and_sum", [](const Tensor& x, const Tensor& y) { return Tensors{x * y, exp(x), x.argmax(), y}; },
      [](const BackwardCall& c) {
        return Tensors{c.grad(0) * c.input(1) + c.grad(1) * c.output(1),
                       c.needs(1) ? (c.grad(0) * c.input(0)).sum() + c.grad(3) : Tensor()};
      });
  const Tensor x = randn({3}, leaf(kFloat64)), y = randn({}, leaf(kFloat64));
  EXPECT_THAT(gradgradcheck(op, {x, y}), Passes());
  const Tensors outputs = op({x, y});
  outputs[3].zero_();
  outputs[1].sum().backward();
  EXPECT_THAT(x.grad(), IsNear(exp(x)));
  EXPECT_NE(y.item<double>(), 0);
  EXPECT_REFUSED(op(x, y), "scale_and_sum", "in braces");
}

TEST_P(Custom, SlipsInAnOpAreNamed) {
  const Tensor x = ones({3}, leaf());
  const auto run = [&](const TensorFunction& forward, Tensors (*backward)(const BackwardCall&)) {
    CustomOp("mine", forward, backward)(x * 1).sum().backward();
  };
  const auto twice = [](const Tensor& v) { return v * 2; };
  EXPECT_REFUSED(run([](const Tensor& v) { return v.mul_(2); }, nullptr), "mine", "wrote to an input");
  EXPECT_REFUSED(run(twice, [](const BackwardCall&) { return Tensors{}; }), "mine", "0 gradients for 1 inputs");
  EXPECT_REFUSED(run(twice, [](const BackwardCall& c) { return Tensors{c.grad()[0]}; }), "mine", "its gradient has ()");
  EXPECT_REFUSED(run(twice, [](const BackwardCall& c) { return Tensors{c.input(1)}; }), "mine", "tensor 1 of 1");
  EXPECT_REFUSED(run(twice, [](const BackwardCall& c) { return Tensors{c.grad()[0].mul_(2)}; }), "mine",
                 "wrote to grad()");
}

Tensor soft_ratio(const Tensor& x, const Operand& y) {
  static const PointwiseOp& op = pointwise_op(
      "soft ratio {x}", [](Expr a, Expr b) { return a / (1 + b * b); },
      [](const auto& v) { return v.grad / (1 + v.y * v.y); },
      [](const auto& v) { return -2 * v.grad * v.out * v.y / (1 + v.y * v.y); });
  return op({x, y});
}

const bool kRegistered = register_op_tests(
    "CustomRecord", {{.name = "soft_ratio",
                      .dtypes = kFloats,
                      .run = [](const Tensors& x) { return soft_ratio(x[0], x[1]); },
                      .oracle = elementwise([](const Values& x) { return x[0] / (1.0 + x[1] * x[1]); }),
                      .samples = {{{{3, 4}}, {{4}}}},
                      .backends = kAnyBackend,
                      .refuses_other_dtypes = false}});

WEFT_DEVICE_SUITE(CustomKernel);

TEST_P(CustomKernel, AFormulaFusesWithItsNeighbours) {
  auto function = compile([](const Tensor& x) { return soft_ratio(exp(x), 2).sum(); });
  EXPECT_THAT(function(zeros({10}, on())), Holds(2, 1e-6));
  EXPECT_EQ(function.report().at(0).kernels.size(), 1);
}

constexpr const char* kAxpySource = R"(
extern "C" __global__ void axpy(float* y, const float* x, float a, long long count) {
  const long long i = blockIdx.x * 256LL + threadIdx.x;
  if (i < count) y[i] += a * x[i];
})";

void axpy(const KernelCall& call) {
  EXPECT_TRUE(is_floating(call.input_dtype(0)));
  const int64_t count = call.output_sizes(0).product();
  const auto a = call.scalar(0).to<float>();
  const auto* x = call.input<float>(0);
  auto* y = call.output<float>(0);
  if (call.device().is_cuda()) return call.launch({kAxpySource, "axpy", (count + 255) / 256}, y, x, a, count);
  for (int64_t i = 0; i < count; ++i) y[i] += a * x[i];
}

TEST_P(CustomKernel, RunsInOrderWithFreshScalarsInsideCompile) {
  const Tensor x = arange(600, on()).view({20, 30}).t(), total = zeros({30, 20}, on());
  auto step = compile([&](double a) {
    const Tensor y = total + 1;
    run_kernel("axpy", axpy, {x * 2, y}, {y}, {a});
    total.copy_(y - 1);
  });
  for (int i = 0; i < 30; ++i) step(i < 20 ? i : 1);
  EXPECT_THAT(total, IsNear(x * 400));
  EXPECT_EQ(step.plans_built(), 1);
}

TEST_P(CustomKernel, RefusesWhatItWouldGetWrong) {
  const Tensor x = ones({2, 2}, on()), y = ones({2, 2}, on());
  EXPECT_REFUSED(run_kernel("axpy", axpy, {ones({2, 2}, leaf()), y}, {y}, {1}), "axpy", "no gradient");
  EXPECT_REFUSED(run_kernel("axpy", axpy, {x.to(kFloat64), y}, {y}, {1}), "axpy", "the tensor is float64");
  EXPECT_REFUSED(run_kernel("axpy", axpy, {x, y}, {y.t()}, {1}), "axpy", "contiguous");
  EXPECT_REFUSED(run_kernel("axpy", axpy, {x, y}, {y}), "axpy", "scalar 0 of 0");
  const auto narrow_count = [](const KernelCall& call) {
    call.launch({kAxpySource, "axpy", 1}, call.output<float>(0), call.input<float>(0), 1.0F, 4);
  };
  EXPECT_REFUSED(run_kernel("axpy", narrow_count, {x, y}, {y}), "axpy",
                 device().is_cpu() ? "on the CPU" : "parameter 3 has 8 bytes");
}

}  // namespace
}  // namespace weft::testing
