// Small inputs for kinds of fault that users of other frameworks have reported.

#include <cmath>
#include <numbers>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Hard);

WEFT_TEST_BOTH_MODES(Hard, SigmoidSaturatesWithoutNan) {
  const Tensor x = tensor({-200, -95, 0, 95}, leaf());
  EXPECT_THAT(sigmoid(x), Holds({0, 0, 0.5, 1}, 1e-7));
  EXPECT_THAT(grad({sigmoid(x).sum()}, {x})[0], Holds({0, 0, 0.25, 0}, 1e-7));
  for (const nn::GeluForm form : {nn::GeluForm::kExact, nn::GeluForm::kTanh}) {
    EXPECT_THAT(grad({nn::gelu(x * 1e18, form).sum() / 1e18}, {x})[0], Holds({0, 0, 0.5, 1}, 1e-6));
  }
}

WEFT_TEST_BOTH_MODES(Hard, ScalarsKeepTheirPrecision) {
  EXPECT_EQ((ones({1}, on(kFloat64)) * 0.7).item<double>(), 0.7);
  EXPECT_EQ((tensor({16777217}, on(kInt64)) + 2).item<int64_t>(), 16777219);
  EXPECT_THAT(full({1}, 1e-3, on(kFloat16)) * 1e6, Holds({1000}, 1e-3));
  EXPECT_THAT(full({1}, 0.1, on(kBFloat16)) == 0.1, Holds({true}));
  EXPECT_REFUSED(clamp(ones({1}, on(kUInt8)), 300), "clamp", "300 does not fit");
  EXPECT_THAT(tensor({255}, on(kUInt8)) == -1, Holds({false}));
  EXPECT_THAT(tensor({5}, on(kInt32)) < (int64_t{1} << 40), Holds({true}));
}

WEFT_TEST_BOTH_MODES(Hard, LongSumsDoNotStall) {
  EXPECT_THAT(ones({20'000'000, 2}, on()).sum(0), Holds({2e7, 2e7}));
  EXPECT_THAT(cumsum(ones({20'000'000}, on()), 0)[-1], Holds(2e7));
  EXPECT_THAT(full({20'000'000}, 0.1, on()).mean(), Holds(0.1, 2e-7));
  EXPECT_THAT(full({70'000}, 2, on(kFloat16)).mean(), Holds(2));
  EXPECT_THAT(ones({1000}, on(kBFloat16)).sum(), Holds(1000));
  EXPECT_THAT(cumsum(ones({1000}, on(kBFloat16)), 0)[-1], Holds(1000));
}

WEFT_TEST_BOTH_MODES(Hard, Float32IsNotTf32) {
  const double value = 1 + 0x1p-15;
  const Tensor matrix = full({512, 512}, value, on()), image = full({8, 64, 16, 16}, value, on());
  const Tensor identity = zeros({64, 64, 3, 3}, on()).index_put_({kEllipsis, 1, 1}, eye(64, on()));
  EXPECT_TRUE(equal(matmul(matrix, eye(512, on())), matrix));
  EXPECT_TRUE(equal(nn::conv2d(image, eye(64, on()).view({64, 64, 1, 1})), image));
  EXPECT_TRUE(equal(nn::conv2d(image, identity, {}, {.padding = 1}), image));
  set_tf32(true);
  EXPECT_EQ(equal(matmul(matrix, eye(512, on())), matrix), device().is_cpu());
  set_tf32(false);
}

WEFT_TEST_BOTH_MODES(Hard, NanWinsAndInfinityIsHandled) {
  const Tensor x = tensor({2, kNan, 7}, on()), long_x = zeros({100'000}, on()).index_put_({Slice(777, {}, 9000)}, kNan);
  EXPECT_THAT(stack({x.amax(), x.amin(), long_x.amax(), logsumexp(long_x)}), Holds({kNan, kNan, kNan, kNan}));
  EXPECT_THAT(stack({x.argmax(), x.argmin(), long_x.argmax()}), Holds({1, 1, 777}));
  EXPECT_THAT(nn::max_pool2d(x.view({1, 1, 3}), {1, 3}).squeeze(), Holds(kNan));
  for (const int64_t length : {4, 100'000}) {
    const Tensor masked = full({length}, -kInf, on());
    EXPECT_THAT(stack({logsumexp(masked), logsumexp(-masked)}), Holds({-kInf, kInf}));
    EXPECT_THAT(masked.argmax(), Holds(0));
    EXPECT_THAT(softmax(masked.index_put_({2}, 1e30), 0)[Slice(0, 4)], Holds({0, 0, 1, 0}));
  }
}

WEFT_TEST_BOTH_MODES(Hard, EmptyReductions) {
  const Tensor x = zeros({2, 0}, on());
  EXPECT_THAT(stack({x.sum(1), prod(x, 1), x.mean(1), var(x, 1), logsumexp(x, 1)}),
              Holds({{0, 0}, {1, 1}, {kNan, kNan}, {kNan, kNan}, {-kInf, -kInf}}));
  EXPECT_THAT(stack({x.any(1), x.all(1)}), Holds({{false, false}, {true, true}}));
  EXPECT_THAT(ones({2, 1}, on()).expand({2, 0}).sum(1), Holds({0, 0}));
  EXPECT_REFUSED(x.amax(1), "amax", "empty");
  EXPECT_EQ(x.amax(0).sizes(), Shape({0}));
  for (const int64_t columns : {4, 4096}) {
    full({2, 3, columns}, kNan, on()).data_ptr();
    EXPECT_THAT(matmul(zeros({2, 3, 0}, on()), zeros({2, 0, columns}, on())), IsNear(zeros({2, 3, columns})));
  }
}

WEFT_TEST_BOTH_MODES(Hard, IgnoredTargetsCountForNothing) {
  const Tensor logits = zeros({3, 4}, leaf()), loss = nn::cross_entropy(logits, tensor({1, -100, -100}, on(kInt64)));
  loss.backward();
  EXPECT_THAT(loss, Holds(2 * std::numbers::ln2, 1e-6));
  EXPECT_THAT(logits.grad(), Holds({{0.25, -0.75, 0.25, 0.25}, {0, 0, 0, 0}, {0, 0, 0, 0}}, 1e-6));
  EXPECT_THAT(nn::cross_entropy(logits + 1e7, tensor({1, 2, 3}, on(kInt64))), Holds(2 * std::numbers::ln2, 1e-6));
}

WEFT_TEST_BOTH_MODES(Hard, NormsSurviveALargeMean) {
  const Tensor x = tensor({10000, 10001, 10002, 10003}, on());
  const auto expected = Holds({-1.3416, -0.4472, 0.4472, 1.3416}, 7e-4);
  for (const int64_t copies : {1, 100'000}) {
    const Tensor many = repeat(x, {copies});
    EXPECT_THAT(nn::layer_norm(many, many.sizes())[Slice(0, 4)], expected) << copies;
    EXPECT_THAT(
        nn::batch_norm(repeat(many.view({-1, 1}), {1, 4}), {}, {}, {}, {}, {.training = true}).t()[3][Slice(0, 4)],
        expected)
        << copies;
    EXPECT_THAT(var(many, {}, {0}), Holds(1.25, 1e-4)) << copies;
  }
}

WEFT_TEST_BOTH_MODES(Hard, RunningStatisticsAreUnbiased) {
  nn::BatchNorm1d norm(1);
  norm.to(device());
  norm(tensor({{1}, {5}}, on()));
  EXPECT_REFUSED(norm(ones({1, 1}, on())), "batch_norm", "(1, 1)");
  EXPECT_THAT(cat({norm.running_mean, norm.running_var}), Holds({0.3, 1.7}, 1e-6));
}

WEFT_TEST_BOTH_MODES(Hard, AveragePoolingPastTheEdge) {
  EXPECT_THAT(nn::avg_pool2d(tensor({{{2, 4, 6}}}, on()), {1, 2}, {.ceil_mode = true}), Holds({{{3, 6}}}));
}

WEFT_TEST_BOTH_MODES(Hard, AKernelWithOddStrides) {
  const Tensor kernel = arange(6, on()).view({3, 2, 1, 1})[Slice(1)].transpose(0, 1);
  EXPECT_THAT(nn::conv2d(ones({1, 2, 2, 2}, on()), kernel)[0].flatten(1).t(), Holds({{6, 8}, {6, 8}, {6, 8}, {6, 8}}));
}

WEFT_TEST_BOTH_MODES(Hard, TrianglesSelectAndNeverMultiply) {
  EXPECT_THAT(triu(full({2, 2}, -kInf, on()), 1), Holds({{0, -kInf}, {0, 0}}));
}

WEFT_TEST_BOTH_MODES(Hard, ProductsWithZerosHaveTwoRightDerivatives) {
  const Tensor x = tensor({{0, 2, 3}, {0, 0, 3}, {0, 0, 0}}, leaf(kFloat64));
  const auto gradient = [](const Tensor& v) { return grad({prod(v, 1).sum()}, {v}, {}, {.create_graph = true})[0]; };
  EXPECT_THAT(gradient(x), Holds({{6, 0, 0}, {0, 0, 0}, {0, 0, 0}}));
  EXPECT_THAT(gradcheck(gradient, {x}), Passes());
}

WEFT_TEST_BOTH_MODES(Hard, BatchesPastTheGridLimit) {
  constexpr int64_t kBatch = 70'000;
  const Tensor x = randn({kBatch, 2, 2, 2}, on());
  // Each half is within the limit.
  const auto expect_same_as_halves = [&](const std::function<Tensor(const Tensor&)>& op) {
    EXPECT_THAT(op(x), IsNear(cat({op(x[Slice(0, kBatch / 2)]), op(x[Slice(kBatch / 2)])}), 1e-5));
  };
  expect_same_as_halves([](const Tensor& t) { return matmul(t, t); });
  expect_same_as_halves([](const Tensor& t) { return nn::layer_norm(t, {2, 2}); });
  expect_same_as_halves([](const Tensor& t) { return nn::max_pool2d(t, 2); });
  expect_same_as_halves([](const Tensor& t) { return nn::avg_pool2d(t, 2); });
  expect_same_as_halves([](const Tensor& t) { return softmax(t, 1); });
  expect_same_as_halves([](const Tensor& t) { return cumsum(t, 1); });
  expect_same_as_halves([](const Tensor& t) { return sort(t).values; });
  expect_same_as_halves([&](const Tensor& t) { return nn::conv2d(t, x[Slice(0, 3)]); });
  EXPECT_THAT(var(nn::batch_norm(x, {}, {}, {}, {}, {.training = true}), {0, 2, 3}), Holds({1, 1}, 1e-4));
}

TEST_F(GpuTest, TensorsPastTwoAndFourBillionElements) {
  for (const auto& [side, count] : {std::pair<int64_t, int64_t>{47'000, 1'104'476'500}, {66'000, 2'177'967'000}}) {
    const auto count_ones = [side] { return triu(ones({side, side}, {kUInt8, kCuda}), 1).sum(); };
    EXPECT_EQ(count_ones().item<int64_t>(), count);
    EXPECT_EQ(compile(count_ones)().item<int64_t>(), count);
    empty_cache(kCuda);
  }
}

WEFT_TEST_BOTH_MODES(Hard, ThreeDerivativesOfBatchNorm) {
  const Tensor t = tensor(1.0, leaf(kFloat64));
  Tensor y = nn::batch_norm(stack({t, -t}).view({2, 1}), {}, {}, {}, {}, {.training = true, .eps = 3})[0][0];
  for (const double expected : {0.375, -0.28125, 0.0703125})
    EXPECT_THAT(y = grad({y}, {t}, {}, {.create_graph = true})[0], Holds(expected, 1e-12));
}

}  // namespace
}  // namespace weft::testing
