#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Transforms);

// Calls `check` as it is, and then inside compile().
template <class Check>
void both_ways(const Check& check) {
  check();
  compile(check, {.poison_temporaries = true})();
}

Tensor polar(const Tensor& p) { return stack({p[0] * cos(p[1]), p[0] * sin(p[1])}); }
Tensor cubic(const Tensor& p) { return p[0] * p[0] * p[1] + 3 * p[1]; }

TEST_P(Transforms, GiveKnownDerivatives) {
  const Tensor p = tensor({2, 0}, on(kFloat64)), v = tensor({1, 10}, on(kFloat64));
  both_ways([&] {
    const Tensors results = {jacobian(polar, p),     vjp(cubic, v, p[0]).product, jvp(polar, p, v).product,
                             jvp(polar, p, v).value, hessian(cubic, v)[0],        hvp(cubic, v, p).product};
    EXPECT_THAT(results[0], Holds({{1, 0}, {0, 2}}));
    EXPECT_THAT(stack(std::span(results).subspan(1)), Holds({{40, 8}, {1, 20}, {2, 0}, {20, 2}, {40, 4}}));
    for (const Tensor& result : results) EXPECT_FALSE(result.requires_grad());
  });
}

TEST_P(Transforms, TakeSeveralInputsAndOutputs) {
  const Tensor a = randn({2, 3}, on(kFloat64)), b = randn({3}, on(kFloat64));
  const auto function = [](const Tensor& x, const Tensor& y) {
    return Tensors{matmul(x, y), sin(y), ones({}, y.options())};
  };
  const std::vector<Tensors> blocks = jacobian(function, {a, b});
  EXPECT_THAT(blocks[0][1], IsNear(a));
  EXPECT_THAT(blocks[1][0], IsNear(zeros({3, 2, 3})));
  EXPECT_THAT(blocks[2][1], Holds({0, 0, 0}));
  const Tensors along = jvp(function, {a, b}, {a, b}).product;
  EXPECT_THAT(along[0], IsNear(2 * matmul(a, b), 1e-14));
  EXPECT_THAT(along[2], Holds(0));
  EXPECT_THAT(hessian([](const Tensor& x, const Tensor& y) { return (x * y).sum(); }, {b, b})[0][1], IsNear(eye(3)));
  const Tensor z = randn({3}, on(kComplex128)), t = randn({3}, on(kComplex128));
  EXPECT_THAT(jvp(weft::exp, z, t).product, IsNear(exp(z) * t, 1e-14));
}

TEST_P(Transforms, NestAndReachCapturedParameters) {
  const Tensor x = randn({3}, on(kFloat64)), w = randn({3}, leaf(kFloat64));
  const auto laplacian = [&](const Tensor& weights) {
    return trace(hessian([&](const Tensor& p) { return tanh(matmul(p, weights)); }, x));
  };
  EXPECT_THAT(gradcheck(laplacian, {w}), Passes());
  const auto nested = [&](const Tensor& p) {
    return jvp([&](const Tensor& q) { return jacobian(polar, q * p); }, p, x).product;
  };
  EXPECT_THAT(gradcheck(nested, {w}), Passes());
  const NoGrad no_grad;
  EXPECT_FALSE(laplacian(w).requires_grad());
  EXPECT_FALSE(w.grad().defined());
}

TEST_P(Transforms, LetAFunctionWriteItsArgument) {
  const Tensor x = tensor({1, 2}, leaf()) * 1;
  const auto cubed = [](const Tensor& v) { return v.mul_(square(v.clone())).sum(); };
  EXPECT_THAT(jvp(cubed, x, ones_like(x)).product, Holds(15));
  EXPECT_THAT(hessian(cubed, x), Holds({{6, 0}, {0, 12}}));
  EXPECT_THAT(x, Holds({1, 2}));
}

TEST_P(Transforms, RefuseWhatHasNoMeaning) {
  const Tensor p = ones({2}, on());
  const CustomOp opaque("opaque", weft::neg, [](const BackwardCall& c) { return -c.grad().detach(); });
  EXPECT_REFUSED(jvp(opaque, p, p), "opaque", "no jvp");
  EXPECT_REFUSED(hessian(polar, p), "hessian", "one real number");
  EXPECT_REFUSED(jvp(polar, p, ones({3}, on())), "jvp", "tangent 0 has shape (3)");
  EXPECT_REFUSED(jacobian(polar, p.to(kInt64)), "jacobian", "int64");
}

}  // namespace
}  // namespace weft::testing
