#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using enum Verdict;

WEFT_DEVICE_SUITE(Gradcheck);

TEST_P(Gradcheck, PassesRightGradientsOfEveryForm) {
  const Tensor a = randn({3, 4}, leaf(kFloat64)), b = randn({4, 2}, leaf(kFloat64)), z = randn({3}, leaf(kComplex128));
  for (const bool full : {false, true}) {
    EXPECT_THAT(gradcheck(matmul, {a, b}, {.order = 2, .full = full}), Passes());
    EXPECT_THAT(gradcheck([](const Tensor& x) { return exp(x) * abs(x); }, {z}, {.order = 3, .full = full}), Passes());
    const auto several = [](const Tensor& x, const Tensor& index, const Tensor& /*unused*/) {
      return Tensors{index_select(x, 0, index), x.argmax(), log(x * x).masked_fill_(x < 0, -kInf), x.t()};
    };
    EXPECT_THAT(gradgradcheck(several, {a.t(), tensor({2, 2, 0}, on(kInt64)), b}, {.full = full}), Passes());
    EXPECT_THAT(gradcheck(mul, {a[0].expand({3, 4}), a}, {.full = full}), Passes());
  }
  EXPECT_THAT(gradcheck([](const Tensor& x) { return topk(x, 2); }, a), Passes());
  EXPECT_THAT(gradcheck([](const auto& x, const auto& y) { return std::tuple(sin(x), cos(y)); }, {a, b}), Passes());
  const NoGrad no_grad;
  EXPECT_THAT(gradcheck(weft::floor, {a}), Passes());
}

TEST_P(Gradcheck, ChoosesItsOwnSteps) {
  const auto at = [](const TensorLiteral& values) { return tensor(values, leaf(kFloat64)); };
  EXPECT_THAT(gradcheck(weft::log, {at({1e-12, 1.0, 1e12})}), Passes());
  EXPECT_THAT(gradcheck(weft::sin, {at({1e6, 1e-9, 0.0})}), Passes());
  EXPECT_THAT(gradcheck([](const Tensor& x) { return sin(1e5 * x); }, {at({0.3, -2.0})}), Passes());
  EXPECT_THAT(gradcheck(weft::exp, {at({-300, 0, 300})}, {.full = true}), Passes());
  EXPECT_THAT(gradcheck(nn::relu, {at({1e-9, -1e-9, 1.0})}), Passes());
  EXPECT_THAT(gradcheck(weft::acos, {at({1 - 1e-6, 0.0})}), Passes());
}

TEST_P(Gradcheck, LeavesAModuleAndTheRandomStateAsTheyWere) {
  nn::Sequential model(nn::Linear(3, 4), nn::BatchNorm1d(4), nn::Dropout(0.3), nn::Tanh());
  model.to(device());
  model.to(kFloat64);
  const Tensor x = randn({5, 3}, on(kFloat64)), earlier = model(x).sum();
  StateDict before = model.state_dict();
  for (auto& [name, tensor] : before) tensor = tensor.clone();
  const Generator::State random = Generator::global().state();
  EXPECT_THAT(gradgradcheck(model, {x}, {.full = true}), Passes());
  EXPECT_EQ(Generator::global().state(), random);
  for (const auto& [name, tensor] : model.state_dict()) EXPECT_THAT(tensor, IsNear(before.at(name))) << name;
  EXPECT_FALSE(model.parameters()[0].grad().defined());
  earlier.backward();

  model.parameters()[2].register_hook([](const Tensor& grad) { return grad * 2; });
  EXPECT_THAT(gradcheck(model, {x}), FailsWith(kWrong, "gradient of 1.weight is wrong"));
}

TEST_P(Gradcheck, TellsAKinkFromAWrongGradient) {
  const Tensor x = tensor({1, 0, -1}, leaf(kFloat64));
  EXPECT_THAT(gradcheck(nn::relu, {x}), FailsWith(kKink, "input 0[1] = 0: output 0[1] has slope 0 below and 1 above"));
  EXPECT_THAT(gradcheck(nn::relu, {x}, {.allow_kinks = true}), Passes());
  for (Tensor (*op)(const Tensor&) : {weft::abs, weft::floor, weft::sign})
    EXPECT_THAT(gradcheck(op, {x}), FailsWith(kKink, "right nearby"));
  EXPECT_THAT(gradcheck(weft::sqrt, {x.narrow(0, 0, 2)}), FailsWith(kKink));
  EXPECT_THAT(gradcheck([](const Tensor& v) { return v * abs(v); }, {x}), Passes());
  const CustomOp halved("halved", nn::relu, [](const BackwardCall& c) { return c.grad() * (c.input() > 0) / 2; });
  EXPECT_THAT(gradcheck(halved, {x}, {.allow_kinks = true}), FailsWith(kWrong));
  EXPECT_THAT(gradcheck(halved, {x[1]}, {.allow_kinks = true}), FailsWith(kWrong, "near it"));
}

TEST_P(Gradcheck, TellsChanceAndRoundingFromAWrongGradient) {
  const Tensor x = randn({6}, leaf(kFloat64));
  double calls = 0;
  EXPECT_THAT(gradcheck([&](const Tensor& v) { return v + 1e-7 * ++calls; }, {x}),
              FailsWith(kNondeterministic, "output 0[0]"));
  const CustomOp drifting("drifting", std::mem_fn(&Tensor::clone),
                          [&](const BackwardCall& c) { return c.grad() * ++calls; });
  EXPECT_THAT(gradcheck(drifting, {x}), FailsWith(kNondeterministic, "backward"));
  EXPECT_THAT(gradcheck([](const Tensor& v) { return v + 1e20; }, {x}), FailsWith(kImprecise));
  EXPECT_THAT(gradcheck([](const Tensor& v) { return v + sin(v.to(kFloat32)); }, {x}),
              FailsWith(kImprecise, "float32"));
  EXPECT_THAT(gradcheck(weft::sin, {x.to(kFloat32)}), FailsWith(kImprecise, "float32"));
  EXPECT_THAT(gradcheck(weft::sin, {x.to(kBFloat16)}), FailsWith(kImprecise, "half"));
  EXPECT_THAT(gradcheck([](const Tensor& v) { return v * v.detach(); }, {x.to(kFloat32)}), FailsWith(kWrong));
}

TEST_P(Gradcheck, ALargeSlopeHidesNoSmallOne) {
  const Tensor x = tensor({0.7, -1.2, 1e6}, leaf(kFloat64));
  const CustomOp op(
      "cube", [](const auto& v) { return v * v * v; },
      [](const BackwardCall& c) { return c.grad() * square(c.input()) * (3 + 0.003 * (c.input() < 0)); });
  EXPECT_THAT(gradcheck(op, x), FailsWith(kWrong, "input 0[1]"));
}

TEST_P(Gradcheck, RoundingInsideAFunctionIsNeverCalledAWrongGradient) {
  using F = Tensor (*)(const Tensor&);
  const std::array<F, 6> functions = {[](const Tensor& x) { return sin(x) + 1e12 - 1e12; },
                                      [](const Tensor& x) { return sin(x.to(kFloat32)).to(kFloat64); },
                                      [](const Tensor& x) { return 1 - cos(x * 1e-6); },
                                      [](const Tensor& x) { return nn::gelu(x / 4 - 7.5); },
                                      [](const Tensor& x) { return log(1 + exp(x - 30)); },
                                      [](const Tensor& x) { return 1 / exp(10 * x); }};
  for (int trial = 0; trial < 60; ++trial) {
    const GradcheckResult result = gradcheck(functions[trial % 6], randn({6}, leaf(kFloat64)));
    EXPECT_THAT(result.verdict, ::testing::AnyOf(kRight, kImprecise)) << trial << ": " << result;
  }
  EXPECT_THAT(gradgradcheck(nn::relu, {randn({10'000}, leaf(kFloat64))}), Passes());
}

TEST_P(Gradcheck, NeverPassesWithoutChecking) {
  const Tensor x = randn({3}, leaf(kFloat64));
  EXPECT_REFUSED(gradcheck(weft::sin, {x.detach()}), "gradcheck", "nothing to check");
  EXPECT_THAT(gradcheck(weft::sin, {x.narrow(0, 0, 0)}), FailsWith(kNothingChecked));
  EXPECT_THAT(gradcheck([](const Tensor& v) { return v > 0; }, {x}), FailsWith(kNothingChecked));
  EXPECT_THAT(gradcheck([&](const Tensor&) { return sin(x); }, {x}), FailsWith(kNothingChecked, "captured"));
  EXPECT_THAT(gradcheck([](const Tensor& v) { return log(-abs(v)); }, {x}), FailsWith(kNotANumber, "output 0[0]"));
  EXPECT_THAT(gradcheck([](const Tensor& v) { return v.detach(); }, {x}), FailsWith(kWrong, "detached"));
  EXPECT_THAT(gradcheck([&](const Tensor&, const Tensor& v) { return x * v; }, {x, x * 2}),
              FailsWith(kNothingChecked, "input 0"));
  EXPECT_THAT(gradcheck([](const Tensor& v) { return 1e18 + sin(v.detach()) + 0 * v; }, x), FailsWith(kImprecise));
  EXPECT_REFUSED(gradcheck(weft::sin, {ones({10'000}, leaf(kFloat64))}, {.full = true}), "gradcheck", "2^26");
}

TEST_P(Gradcheck, FindsOneSlightlyWrongElementAmongManyByHalving) {
  const Tensor x = randn({200, 100}, leaf(kFloat64)), factors = ones_like(x);
  factors[123][45].fill_(1.001);
  const CustomOp op("op", weft::sinh, [&](const BackwardCall& c) { return c.grad() * cosh(c.input()) * factors; });
  EXPECT_THAT(gradcheck(op, {x}), FailsWith(kWrong, "input 0[123, 45]"));
  factors.fill_(-1);
  EXPECT_THAT(gradcheck(op, {x}), FailsWith(kWrong, "sign"));
  EXPECT_THAT(gradcheck([](const Tensor& v) { return nn::relu(sin(v)); }, {x}), Passes());
}

// Kinks nearby, wide ranges of scale, saturation and cancellation: what makes fixed steps cry wolf.
TEST_P(Gradcheck, RaisesNoFalseAlarmInAThousandTrials) {
  using F = Tensor (*)(const Tensor&, const Tensor&);
  const std::array<F, 10> functions = {
      [](const Tensor& x, const Tensor& w) { return nn::relu(matmul(nn::relu(matmul(x, w)), w)); },
      [](const Tensor& x, const Tensor& w) { return softmax(matmul(x, w), 1); },
      [](const Tensor& x, const Tensor& w) { return nn::layer_norm(x, {4}, w[0], w[1]); },
      [](const Tensor& x, const Tensor& w) { return log(abs(x)) / w[0]; },
      [](const Tensor& x, const Tensor& w) { return tanh(x * w[0]).sum(); },
      [](const Tensor& x, const Tensor& w) { return sort(x).values * w.amax(0); },
      [](const Tensor& x, const Tensor& w) { return sin(x) * sqrt(abs(w[0])); },
      [](const Tensor& x, const Tensor& w) { return angle(make_complex(x, w[0])) + abs(make_complex(w[1], x)); },
      [](const Tensor& x, const Tensor& w) { return nn::smooth_l1_loss(nn::dropout(x), w[0]) + prod(w); },
      [](const Tensor& x, const Tensor& w) { return logsumexp(x, 0) - stddev(w) + clamp(x, -1, 1); }};
  for (int trial = 0; trial < 1000; ++trial) {
    manual_seed(trial);
    const Tensor x = (randn({3, 4}, on(kFloat64)) * std::pow(10, trial / 10 % 5 - 2)).requires_grad_(),
                 w = randn({4, 4}, leaf(kFloat64));
    const GradcheckOptions options{
        .order = trial % 7 == 0 ? 2 : 1, .full = trial % 11 == 0, .seed = static_cast<uint64_t>(trial)};
    EXPECT_THAT(gradcheck(functions[trial % 10], {x, w}, options), Passes()) << "trial " << trial;
  }
}

}  // namespace
}  // namespace weft::testing
