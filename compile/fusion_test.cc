// What plans contain. The CPU runs the same plans as a GPU, so these need none.

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Fusion);

PlanReport plan_of(const std::function<Tensors()>& body) {
  auto compiled = compile(body);
  const Tensors actual = compiled(), expected = body();
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_THAT(actual[i], IsNear(expected[i], 1e-5));
  return compiled.report().at(0);
}

void expect_one_kernel(const std::function<Tensors()>& body) {
  const PlanReport plan = plan_of(body);
  EXPECT_EQ(plan.kernels.size(), 1) << std::vector{plan};
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST_P(Fusion, ARecurrenceListsEachRecomputedOpOnce) {
  const Tensor one = ones({}, on());
  const PlanReport plan = plan_of([&] {
    Tensor a = one, b = one * 2;
    for (int i = 0; i < 100; ++i) a = std::exchange(b, a - b);
    return Tensors{b};
  });
  for (const auto& kernel : plan.kernels) EXPECT_LE(kernel.ops.size(), 101);
}

TEST_P(Fusion, PointwiseChainsAreOneKernel) {
  const Tensor x = randn({8, 12}, on()), row = randn({12}, on(kBFloat16));
  expect_one_kernel([&] { return Tensors{tanh(sqrt(abs(x * 2 - 1) + 0.5) * x) / 3 + nn::relu(x)}; });
  expect_one_kernel([&] { return Tensors{exp(x) * cos(x) + row.to(kFloat32) + ones_like(x)}; });
  expect_one_kernel([&] { return Tensors{exp(exp(x).t()).t().view({2, 48}) + 1}; });
  expect_one_kernel([&] {
    const Tensor y = exp(x);
    return Tensors{y + 1, y * 2};
  });
}

TEST_P(Fusion, RowAndColumnReductionsTakeTheirNeighbours) {
  const Tensor x = randn({8, 12}, on());
  for (const int64_t dim : {0, 1}) {
    expect_one_kernel([&] {
      const Tensor weights = exp(x - x.amax(dim, true));
      return Tensors{weights / weights.sum(dim, true)};
    });
    expect_one_kernel(
        [&] { return Tensors{nn::relu((x - x.mean(dim, true)) * rsqrt(var(x, dim, {.keepdim = true}) + 1e-5))}; });
    expect_one_kernel([&] { return Tensors{log(square(x).sum(dim)) + 1}; });
  }
}

TEST_P(Fusion, ForwardBackwardAndUpdateShareAKernel) {
  const Tensor w = randn({50}, leaf()), x = randn({50}, on());
  optim::SGD sgd({w}, {.lr = 0.1, .momentum = 0.9});
  auto step = compile([&] {
    Tensor loss = square(tanh(w * x) - 1).sum();
    loss.backward();
    sgd.step();
    sgd.zero_grad();
    return loss;
  });
  step();
  EXPECT_EQ(step.report().at(0).kernels.size(), 1) << step.report();
}

TEST_P(Fusion, DeadAndRepeatedWorkIsRemoved) {
  const Tensor x = randn({16, 16}, on());
  const PlanReport plan = plan_of([&] {
    matmul(exp(x), x).sum();
    return Tensors{matmul(x, x) * matmul(x, x)};
  });
  EXPECT_EQ(plan.instructions, 6);
  EXPECT_EQ(plan.kernels.size(), 2);
  const PlanReport changed = plan_of([&] {
    const Tensor y = x.clone(), before = matmul(y, y);
    return Tensors{before - matmul(y.add_(1), y)};
  });
  EXPECT_EQ(std::ranges::count(changed.kernels, std::vector<std::string>{"matmul"}, &KernelReport::ops), 2);
}

TEST_P(Fusion, AReluJoinsItsProductOnAGpuAndPassesOnNan) {
  for (const auto& [rows, inner, cols] : {std::array{64, 200, 96}, {37, 50, 10}, {5, 3, 33}}) {
    const Tensor x = randn({rows, inner}, on()), weight = randn({cols, inner}, on()), bias = randn({cols}, on());
    x[1][2].fill_(kNan);
    EXPECT_EQ(plan_of([&] { return Tensors{nn::relu(linear(x, weight, bias))}; }).kernels.size(),
              device().is_cpu() ? 2 : 1);
    for (const Tensor& left : {x, x.t().contiguous().t()}) {
      for (const Tensor& right : {weight.t(), weight.t().contiguous()})
        plan_of([&] { return Tensors{matmul(left.expand({2, -1, -1}), right)}; });
    }
  }
}

TEST_P(Fusion, NeighboursThatReadOneInputShareAKernel) {
  const Tensor x = randn({8, 12}, on()), y = randn({8, 12}, on());
  expect_one_kernel([&] { return Tensors{x * y, exp(x)}; });
  // Each product belongs with its own reduction.
  const PlanReport plan = plan_of([&] { return Tensors{(x * y).sum(0), (x * 2).sum(1)}; });
  EXPECT_EQ(plan.kernels.size(), 2);
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST_P(Fusion, NeighboursStayApartIfOneFeedsTheOther) {
  const Tensor x = randn({8, 8}, on()), y = randn({8, 8}, on());
  // The first joins the last two, which puts them all before the second.
  plan_of([&] { return Tensors{cumsum(exp(x), 0) * y, sin(x), x + y}; });
}

TEST_P(Fusion, ACastOfPartsNeedsNoWideCopy) {
  const Tensor x = randn({8, 12}, on(kBFloat16)), y = randn({8, 6}, on());
  const PlanReport plan = plan_of([&] {
    const Tensors halves = chunk(x.to(kFloat32), 2, 1);
    return Tensors{flip(cat({halves[0] * y, halves[1] + 1}, 1).to(kBFloat16), {0})};
  });
  EXPECT_EQ(plan.arena_bytes, 256) << std::vector{plan};
}

TEST_P(Fusion, ALossWritesItsGradientOverTheLogits) {
  constexpr int64_t kRows = 4096, kClasses = 5000;
  const Tensor x = randn({kRows, 2}, on()), weight = randn({2, kClasses}, leaf()),
               labels = randint(0, kClasses, {kRows}, {.device = device()});
  const PlanReport plan = plan_of([&] {
    const Tensor loss = nn::cross_entropy(matmul(x, weight), labels);
    return Tensors{loss, grad({loss}, {weight})[0]};
  });
  EXPECT_LT(plan.arena_bytes, 2 * kRows * kClasses * 4) << std::vector{plan};
}

TEST_F(GpuTest, ALargeReluLeavesItsGradientOneBitPerElement) {
  for (const auto& [width, is_packed] : {std::pair<int64_t, bool>{72, true}, {68, false}}) {
    const TensorOptions half{kBFloat16, kCuda, true};
    const Tensor x = randn({70'001, width}, half), skip = randn(x.sizes(), half),
                 mixing = eye(width, {kBFloat16, kCuda});
    const auto body = [&] {
      const Tensor y = matmul(nn::relu(nn::batch_norm(x, {}, {}, {}, {}, {.training = true}) + skip), mixing);
      return grad({y}, {skip, x}, {y.detach() + 1});
    };
    auto compiled = compile(body);
    const Tensors actual = compiled(), expected = body();
    // The norm's rounding may differ, and move the odd element across zero.
    EXPECT_LT(((actual[0] == 0) != (expected[0] == 0)).sum().item<int64_t>(), 10);
    EXPECT_LT((abs(actual[1] - expected[1]) > 0.05).sum().item<int64_t>(), 10);
    EXPECT_EQ(std::ranges::any_of(compiled.report().at(0).kernels,
                                  [](const KernelReport& kernel) { return kernel.source.contains("load_bits"); }),
              is_packed)
        << compiled.report();
  }
}

TEST_F(GpuTest, AKernelThatOverwritesItsInputMayAlsoMakeAMask) {
  const Tensor x = randn({70'001, 72}, {.device = kCuda});
  const auto body = [&] {
    const Tensor sums = cumsum(x, 1), mask = sums > 0;
    return where(mask, cumsum(where(mask, sums, 0), 1), 0);
  };
  EXPECT_THAT(compile(body)(), IsNear(body(), 1e-5));
}

TEST_F(GpuTest, AWideFirstLayerNeedsNoHugeTemporary) {
  const Tensor sound = ones({16, 1, 1, 300'000}, {kBFloat16, kCuda}), filter = ones({8, 1, 1, 256}, sound.options());
  auto compiled = compile([&] { return nn::conv2d(sound, filter); });
  EXPECT_EQ((compiled() != 256).sum().item<int64_t>(), 0);
  EXPECT_LT(compiled.report().at(0).arena_bytes, 1 << 30);
}

TEST_P(Fusion, TemporariesShareAnArena) {
  const Tensor x = randn({256, 64}, on());
  const PlanReport plan = plan_of([&] {
    Tensor y = x;
    for (int i = 0; i < 10; ++i) y = tanh(cumsum(y, 1) / 64);
    return Tensors{y};
  });
  EXPECT_EQ(plan.arena_bytes, 2 * x.numel() * 4);
}

TEST_P(Fusion, AReportGivesTimesSourceAndReasons) {
  auto f = compile([](const Tensor& x) {
    const Tensor y = exp(x);
    return cumsum(y + y.t(), 0).sum(0).sum();
  });
  const std::vector<PlanReport> plans = f.profile(ones({4, 4}, on()));
  const std::vector<KernelReport>& kernels = plans.at(0).kernels;
  ASSERT_EQ(kernels.size(), 5) << plans;
  EXPECT_THAT(kernels[0].source, HasSubstr("exp"));
  EXPECT_THAT(kernels[1].not_fused,
              ElementsAre("add after exp: one touches elements that the other writes from another position"));
  EXPECT_THAT(kernels[2].not_fused, ElementsAre(HasSubstr("hand-written")));
  EXPECT_THAT(kernels[4].not_fused, ElementsAre("sum after sum: they reduce over different dimensions"));
  for (const KernelReport& kernel : kernels) EXPECT_GT(kernel.microseconds, 0);
  EXPECT_THAT(concat(plans), HasSubstr("5 instructions on "));
}

TEST_F(GpuTest, ColumnSumsJoinRowsWhoseOperandsDisagreeOnTheInnerAxis) {
  const Tensor x = randn({4096, 2048}, {.device = kCuda}), other = randn({2048, 4096}, x.options());
  const auto body = [&] {
    // The product is written over `crossed`, which makes its layout the kernel's leading one.
    const Tensor crossed = cumsum(other, 1).t(), y = softmax(x + crossed / 64, 1);
    return Tensors{y, cumsum((crossed * y).t(), 1), y.sum(0)};
  };
  auto compiled = compile(body, {.poison_temporaries = true});
  const Tensors actual = compiled(), expected = body();
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_TRUE(allclose(actual[i], expected[i], {.rtol = 1e-4, .atol = 1e-4})) << i;
}

}  // namespace
}  // namespace weft::testing
