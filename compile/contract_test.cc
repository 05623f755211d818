// A compiled function computes what the eager one does.

#include <thread>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Contract);

TEST_P(Contract, CapturedValuesNeverGoStale) {
  const Tensor p = tensor(1.0, leaf());
  optim::SGD sgd({p});
  double rate = 0.5;
  auto step = compile([&] {
    sgd.set_lr(rate);
    sgd.zero_grad();
    p.backward();
    sgd.step();
  });
  for (int i = 0; i < 3; ++i, rate /= 2) step();
  EXPECT_THAT(p, Holds(0.125));
  EXPECT_EQ(step.plans_built(), 1);
}

TEST_P(Contract, RandomNumbersMoveOnAndEqualEagers) {
  const Tensor x = ones({64}, on());
  const auto drop = [&] { return cumsum(nn::dropout(x), 0); };
  const auto three_calls = [](auto function) {
    manual_seed(7);
    return Tensors{function(), function(), function()};
  };
  const auto compiled = compile(drop);
  const Tensors first = three_calls(compiled);
  EXPECT_THAT(first[1], ::testing::AllOf(Not(IsNear(first[0])), Not(IsNear(first[2]))));
  EXPECT_THAT(stack(three_calls(compiled)), IsNear(stack(first)));
  EXPECT_THAT(stack(three_calls(drop)), IsNear(stack(first)));
}

TEST_P(Contract, ResultsThatTheCallerKeepsAreNeverOverwritten) {
  const Tensor weight = eye(2, on()), inputs = arange(80, on()).view({40, 1, 2});
  auto f = compile([&](const Tensor& x) { return matmul(matmul(x, weight) + 1, weight); });
  Tensors results;
  for (const Tensor& x : unbind(inputs)) results.push_back(f(x.clone()));
  EXPECT_THAT(stack(results), IsNear(inputs + 1));
}

TEST_P(Contract, AWindowOverALargeTensorKeepsOnePlan) {
  // In float64, a GPU's product is always cuBLASLt's, whose addresses a graph fixes.
  const Tensor data = randn({400, 8}, on(kFloat64)), weight = randn({8, 8}, on(kFloat64));
  auto f = compile([&](const Tensor& x) { return tanh(matmul(x, weight)); });
  for (const Tensor& x : split(data, 10)) EXPECT_THAT(f(x), IsNear(tanh(matmul(x, weight)), 1e-5));
  // A GPU makes one more, which copies the window to a fixed address.
  EXPECT_EQ(f.plans_built(), device().is_cpu() ? 1 : 2);
  EXPECT_EQ(f.report()[0].used_cuda_graph, device().is_cuda());
}

TEST_P(Contract, BranchesSeeRealValues) {
  auto f = compile([](const Tensor& x) { return (x * 2).sum().item<double>() > 0 ? x + 1 : x.index({x < -1}); });
  for (int round = 0; round < 3; ++round) {
    EXPECT_THAT(f(tensor({1, 2}, on())), Holds({2, 3}));
    EXPECT_THAT(f(tensor({-1, -2}, on())), Holds({-2}));
  }
}

TEST_P(Contract, ExplicitCastsRound) {
  EXPECT_THAT(compile([](const Tensor& x) { return (x + 1).to(kBFloat16).to(kFloat32) - 1; })(tensor({0.001, 1}, on())),
              Holds({0, 1}));
}

TEST_P(Contract, ASwapWithinOneKernelReadsBeforeItWrites) {
  const Tensor a = tensor({1, 2}, on()), b = tensor({3, 4}, on());
  compile([&] {
    const Tensor old = a.clone();
    a.copy_(b + old * 0);
    b.copy_(old);
  })();
  EXPECT_THAT(stack({a, b}), Holds({{3, 4}, {1, 2}}));
}

// Gradient accumulation, running statistics and a schedule, through every change that a training loop makes.
Tensors eventful_training(Device device, bool is_compiled) {
  manual_seed(1);
  nn::Sequential model(nn::Conv2d(2, 4, 3), nn::BatchNorm2d(4), nn::ReLU(), nn::MaxPool2d(2), nn::Flatten(),
                       nn::Dropout(0.2), nn::Linear(16, 3));
  model.to(device);
  model.to(kFloat64);
  optim::AdamW adam(model.parameters(), {.lr = 0.01, .eps = 1e-4});
  optim::CosineSchedule schedule(adam, 30);
  int calls = 0;
  const auto eager = [&](const Tensor& x, const Tensor& y) {
    Tensor loss = nn::cross_entropy(model(x), y);
    if (++calls == 7) throw std::runtime_error("halfway");
    loss.backward();
    if (calls % 2 == 0) {
      adam.step();
      adam.zero_grad();
      schedule.step();
    }
    return loss;
  };
  auto compiled = compile(eager, {.poison_temporaries = true});
  StateDict saved = model.state_dict();
  for (auto& [name, tensor] : saved) tensor = tensor.detach().clone();
  Tensors results;
  for (int step = 0; step < 30; ++step) {
    if (step == 10 || step == 14) model.train(step == 14);
    if (step == 16) model.parameters()[0].requires_grad_(false);
    if (step == 20) model.parameters().back().detach().copy_(tensor({1, 2, 3}));
    if (step == 23) model.load_state_dict(saved);
    const int64_t batch = step % 9 == 8 ? 3 : 8;
    const Tensor x = randn({batch, 2, 6, 6}, {kFloat64, device}), y = randint(0, 3, {batch}, {.device = device});
    try {
      results.push_back(is_compiled ? compiled(x, y) : eager(x, y));
    } catch (const std::runtime_error& error) {
      EXPECT_STREQ(error.what(), "halfway");
    }
  }
  for (const nn::NamedTensors& tensors : {model.named_parameters(), model.named_buffers()}) {
    for (const auto& [name, tensor] : tensors) results.push_back(tensor);
  }
  return results;
}

TEST_P(Contract, AnEventfulTrainingRunEqualsEagers) {
  const Tensors expected = eventful_training(device(), false), actual = eventful_training(device(), true);
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_THAT(actual[i], IsNear(expected[i], 1e-10)) << i;
}

TEST_P(Contract, NestedCallsJoinTheOuterOne) {
  auto inner = compile([](const Tensor& x) { return x * 2; });
  auto outer = compile([&](const Tensor& x) { return inner(inner(x) + 1); });
  EXPECT_THAT(outer(tensor({1, 2}, on())), Holds({6, 10}));
  EXPECT_EQ(outer.report().at(0).kernels.size(), 1);
}

TEST_P(Contract, ABadIndexIsReportedEvenIfItsResultIsUnused) {
  const Tensor x = ones({3}, on()), bad = tensor({3}, on(kInt64));
  auto f = compile([&] { index_select(x, 0, bad); });
  EXPECT_REFUSED((f(), synchronize(device())), "index_select", "index 3");
}

TEST_P(Contract, ResultsFromBeforeABadIndexKeepTheirValues) {
  const Tensor x = ones({3}, on());
  Tensor total = zeros({}, on());
  auto f = compile([&](int64_t index) {
    const Tensor position = tensor({index}, on(kInt64));
    total = total + 1;
    const Tensor picked = index_select(x, 0, position);
    return total * picked;
  });
  EXPECT_REFUSED((f(7), synchronize(device())), "index_select", "index 7");
  f(0);
  EXPECT_THAT(total, Holds(2));
}

TEST_P(Contract, AnUpdateRunsOnceEvenIfTheReductionBesideItDies) {
  const Tensor x = ones({100, 5000}, on());
  for (const bool is_overwritten : {false, true}) {
    const Tensor count = zeros({5000}, on());
    compile([&] {
      const Tensor total = sum(x, 0), result = total + count.add_(1);
      return is_overwritten ? result.copy_(count) : count + 1;
    })();
    EXPECT_THAT(count, IsNear(ones_like(count), 0));
  }
}

TEST_P(Contract, ABadLabelLeavesTheModelAsItWas) {
  const Tensor logits = zeros({1, 2}, leaf());
  optim::SGD sgd({logits}, {.lr = 1, .momentum = 0.5});
  auto step = compile([&](int64_t label) {
    sgd.zero_grad();
    nn::cross_entropy(logits, full({1}, label, on(kInt64))).backward();
    sgd.step();
  });
  for (int round = 0; round < 3; ++round) EXPECT_REFUSED((step(2), synchronize(device())), "cross_entropy", "target 2");
  step(0);
  EXPECT_THAT(logits, Holds({{0.5, -0.5}}));
}

TEST_P(Contract, RunningOutOfMemoryChangesNothing) {
  const Tensor counter = zeros({}, on());
  Tensor result;
  auto f = compile([&](int64_t size) {
    counter += 1;
    result = counter * 2;
    return zeros({size}, on());
  });
  EXPECT_REFUSED(f(int64_t{1} << 45), "allocate", "out of memory");
  EXPECT_THAT(counter, Holds(0));
  EXPECT_REFUSED(result.item(), "compile", "no values");
  f(1);
  EXPECT_THAT(result, Holds(2));
}

TEST_P(Contract, ShapesThatKeepChangingRunOpByOp) {
  auto f = compile([](const Tensor& x) { return (x * x).sum(); });
  for (int64_t size = 1; size <= 300; ++size) ASSERT_THAT(f(ones({size * 8}, on())), Holds(size * 8));
  EXPECT_LE(f.plans_built(), 8);
  EXPECT_TRUE(f.report().at(0).ran_op_by_op);
  for (int round = 0; round < 5; ++round) f(ones({4000}, on()));
  EXPECT_FALSE(f.report().at(0).ran_op_by_op);
}

TEST_P(Contract, PlansOutliveTheirThreadAndEachOther) {
  const Tensor x = ones({64, 64}, on());
  const auto body = [&] { return matmul(x + 1, x).sum(); };
  auto kept = compile(body);
  std::optional dropped = compile(body);
  std::jthread([&] {
    for (int round = 0; round < 3; ++round) EXPECT_THAT(kept() + (*dropped)(), Holds(1 << 20));
  }).join();
  dropped.reset();
  empty_cache(device());
  EXPECT_THAT(kept(), Holds(1 << 19));
}

TEST_P(Contract, ThreadsMayShareAFunctionButNotItsUnfinishedResults) {
  auto f = compile([](const Tensor& x) { return matmul(x + 1, x).mean(); });
  std::vector<std::jthread> threads;
  for (int number = 1; number <= 4; ++number) {
    threads.emplace_back([&, number] {
      for (int round = 0; round < 50; ++round)
        ASSERT_THAT(f(full({8, 8}, number, on())), Holds(8 * number * (number + 1)));
    });
  }
  threads.clear();
  compile([] {
    const Tensor unfinished = ones({2}, on());
    std::jthread([&] { EXPECT_REFUSED(unfinished + 1, "compile", "another thread"); }).join();
  })();
}

TEST_P(Contract, AVeryLongBodyRunsInStretches) {
  auto f = compile([](Tensor x) {
    for (int i = 0; i < 20'000; ++i) x = x + 1;
    return x;
  });
  EXPECT_THAT(f(zeros({2}, on())), Holds({20'000, 20'000}));
  EXPECT_GT(f.report().size(), 1);
}

TEST_F(GpuTest, ABodyMayUseSeveralDevicesAndStreams) {
  const Stream side = Stream::side(kCuda);
  auto f = compile([&](const Tensor& host) {
    const Tensor x = (host + 1).to(kCuda) * tensor({2, 3}, {.device = kCuda});
    side.wait(Stream::current(kCuda));
    const StreamGuard guard(side);
    return (x + 1).cpu() * 2;
  });
  for (int i = 0; i < 3; ++i) EXPECT_THAT(f(full({2}, i)), Holds({4 * i + 6, 6 * i + 8}));
}

}  // namespace
}  // namespace weft::testing
