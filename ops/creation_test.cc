#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Creation);

TEST_P(Creation, FillsAndCounts) {
  EXPECT_THAT(eye(2, 3, on()), Holds({{1, 0, 0}, {0, 1, 0}}));
  EXPECT_THAT(arange(5, -1, -2, on(kInt32)), Holds({5, 3, 1}));
  EXPECT_THAT(arange(0, 1, 0.25, on()), Holds({0, 0.25, 0.5, 0.75}));
  EXPECT_THAT(linspace(0.1, 0.7, 4, on(kFloat64)), Holds({0.1, 0.3, 0.5, 0.7}, 1e-15));
  EXPECT_EQ(linspace(0.1, 0.7, 1000, on(kFloat64))[-1].item<double>(), 0.7);
  EXPECT_EQ(arange((int64_t{1} << 60) + 1, (int64_t{1} << 60) + 3, 1, on(kInt64))[1].item<int64_t>(),
            (int64_t{1} << 60) + 2);
  EXPECT_THAT(full_like(ones({2}, on(kComplex64)), Complex(1, 2)), Holds({Complex(1, 2), Complex(1, 2)}));
  EXPECT_EQ(arange(3).dtype(), kInt64);
  EXPECT_EQ(full({}, 0.5).dtype(), kFloat32);
  EXPECT_EQ(tensor({true, false}).dtype(), kBool);
  EXPECT_REFUSED(arange(0, 1, 0), "arange", "steps of 0");
  EXPECT_REFUSED(arange(0, 1, -3), "arange", "cannot count");
}

TEST_P(Creation, RandomValuesDependOnlyOnTheSeedAndPosition) {
  const Tensor first = rand({40, 30}, on()), second = rand({40, 30}, on());
  EXPECT_THAT(first, Not(IsNear(second, 0.5)));
  manual_seed(0);
  EXPECT_THAT(cat({first, second}), IsNear(rand({80, 30})));
  manual_seed(0);
  EXPECT_THAT(empty({30, 40}, on()).t().uniform_(), IsNear(first));
  EXPECT_THAT(randn({100}, on(), Generator(5)), IsNear(randn({100}, {}, Generator(5)), 1e-6));
  manual_seed(5);
  EXPECT_THAT(empty({100}, on()).normal_(3, 2), IsNear(3 + 2 * randn({100}, on(), Generator(5)), 1e-6));
  EXPECT_THAT(randperm(5000, on(kInt64), Generator(5)), IsNear(randperm(5000, {}, Generator(5))));
}

TEST_P(Creation, ASeedKeepsItsValues) {
  EXPECT_THAT(rand({3}, on(), Generator(5)), Holds({0.76915240, 0.87227505, 0.06493717}, 1e-7));
  EXPECT_THAT(randn({3}, on(), Generator(5)), Holds({-1.71198629, 0.90385312, -0.21790081}, 1e-6));
}

// Each tolerance is about five standard errors.
TEST_P(Creation, RandomValuesHaveTheirDistributions) {
  constexpr int64_t kCount = 250'000;
  for (const DType dtype : {kBFloat16, kFloat16, kFloat32, kFloat64}) {
    const Tensor uniform = rand({kCount}, on(dtype)).to(kFloat64), normal = randn({kCount}, on(dtype)).to(kFloat64);
    EXPECT_TRUE(((uniform >= 0) & (uniform < 1)).all().item<bool>());
    EXPECT_THAT(uniform.mean(), Holds(0.5, 0.005));
    EXPECT_THAT(stack({normal.mean(), square(normal).mean(), (normal[Slice(1)] * normal[Slice({}, -1)]).mean()}),
                Holds({0, 1, 0}, 0.015));
    EXPECT_THAT(pow(normal, 4).mean(), Holds(3, 0.035));
  }
  EXPECT_THAT(square(abs(randn({kCount}, on(kComplex64)))).mean(), Holds(1, 0.01));
  EXPECT_THAT(one_hot(randint(-1, 2, {kCount}, on(kInt64)) + 1, 3).sum(0) / kCount,
              Holds({1 / 3., 1 / 3., 1 / 3.}, 0.005));
  EXPECT_THAT((randint(0, int64_t{1} << 50, {kCount}, on(kInt64)) / 0x1p50).mean(), Holds(0.5, 0.003));
  EXPECT_THAT(bernoulli(tensor({0, 0.3, 1}, on()).expand({kCount, 3})).mean(0), Holds({0, 0.3, 1}, 0.005));
  EXPECT_THAT(sort(randperm(999, on(kInt64))).values, IsNear(arange(999)));
  EXPECT_THAT((nn::dropout(ones({kCount}, on()), 0.2) == 0).sum() / kCount, Holds(0.2, 0.004));
  EXPECT_THAT(nn::dropout(full({2}, kInf, on()), 1), Holds({0, 0}));
}

TEST_P(Creation, MultinomialFollowsItsWeights) {
  constexpr int64_t kCount = 100'000;
  const Tensor weights = tensor({0, 2, 0, 1, 5, 0}, on()), many = weights.expand({kCount, 6});
  const auto frequencies = [&](const Tensor& drawn) { return one_hot(drawn.flatten(), 6).sum(0) / kCount; };
  EXPECT_THAT(frequencies(multinomial(weights, kCount, true)), Holds({0, 0.25, 0, 0.125, 0.625, 0}, 0.008));
  EXPECT_THAT(frequencies(multinomial(many, 1)), Holds({0, 0.25, 0, 0.125, 0.625, 0}, 0.008));
  EXPECT_THAT(frequencies(multinomial(many, 3)), Holds({0, 1, 0, 1, 1, 0}));
  EXPECT_REFUSED(multinomial(weights, 4).cpu(), "multinomial", "3 positive weights, but needs 4");
  EXPECT_REFUSED(multinomial(tensor({1, -1}, on()), 5, true).cpu(), "multinomial", "weight 1 is negative");
  EXPECT_REFUSED(bernoulli(tensor({0.5, 1.5}, on())).cpu(), "bernoulli", "column 1");
}

TEST_P(Creation, UniformValuesStayBelowTheUpperEnd) {
  for (const auto& [dtype, low] : {std::pair{kBFloat16, 1.0}, {kFloat16, 1.0}, {kFloat32, 1e5}, {kFloat64, 1e14}}) {
    const Tensor values = empty({100'000}, on(dtype)).uniform_(low, low + 1).to(kFloat64) - low;
    EXPECT_TRUE(((values >= 0) & (values < 1)).all().item<bool>()) << dtype;
    EXPECT_THAT(values.mean(), Holds(0.5, 0.02)) << dtype;
  }
  EXPECT_THAT(empty({2}, on()).uniform_(3, 3), Holds({3, 3}));
}

TEST_P(Creation, RefusesValuesThatTheDtypeCannotHold) {
  EXPECT_REFUSED(empty({2}, on()).uniform_(-3e38, 3e38), "uniform_", "cannot draw float32");
  EXPECT_REFUSED(empty({2}, on(kFloat16)).normal_(1e5, 1), "normal_", "cannot draw float16");
  EXPECT_REFUSED(randint(0, 5, {2}, on(kBool)), "randint", "from 0 to 4");
  EXPECT_REFUSED(randint(0, 1000, {2}, on(kBFloat16)), "randint", "from 0 to 999");
  EXPECT_REFUSED(randperm(300, on(kBFloat16)), "randperm", "from 0 to 299");
  EXPECT_REFUSED(linspace(0, 1000, 3, on(kUInt8)), "linspace", "1000 does not fit");
  const std::vector<Complex> values = {{1, 2}};
  EXPECT_REFUSED(from_span(std::span(values), {1}, on(kFloat64)), "from_span", "imaginary part");
}

}  // namespace
}  // namespace weft::testing
