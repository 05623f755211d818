#include <pthread.h>

#include "weft/autograd/tape.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Autograd);

WEFT_TEST_BOTH_MODES(Autograd, AddsUpEveryPath) {
  const Tensor x = tensor(2.0, leaf()), h = x * x;
  const Tensor y = h + (h + zeros({5}, on())).sum() + h * h;
  y.backward();
  EXPECT_THAT(y, Holds(40));
  EXPECT_THAT(x.grad(), Holds(56));
}

WEFT_TEST_BOTH_MODES(Autograd, RunsEachNodeOnce) {
  const Tensor x = tensor(1.0, leaf(kFloat64));
  int visits = 0;
  Tensor y = autograd::derived("counted", x.detach().clone(), x, [&](const Tensor& grad) { return ++visits, grad; });
  for (int i = 0; i < 50; ++i) y = y + y;
  y.backward();
  EXPECT_THAT(x.grad(), Holds(0x1p50));
  EXPECT_EQ(visits, 1);
}

TEST_P(Autograd, GradientsAccumulateAndShareNoMemory) {
  const Tensor a = ones({2}, leaf()), b = ones({2}, leaf()), seed = tensor({1, 2}, on());
  (a + b).backward(seed);
  (a * 3).backward(seed);
  EXPECT_THAT(a.grad(), Holds({4, 8}));
  EXPECT_THAT(b.grad(), Holds({1, 2}));
  EXPECT_THAT(seed, Holds({1, 2}));
}

TEST_P(Autograd, AGradientHasItsLeafsLayoutAndDType) {
  const Tensor x = ones({3, 2}, on(kBFloat16)).t().requires_grad_();
  (x * ones({4, 2, 3}, on(kFloat64))).sum().backward();
  EXPECT_EQ(x.grad().dtype(), kBFloat16);
  EXPECT_EQ(x.grad().strides(), x.strides());
  EXPECT_THAT(x.grad(), IsNear(x * 4));
}

TEST_P(Autograd, NoGradAndDetachStopTheTape) {
  const Tensor x = tensor(3.0, leaf());
  (x * x.detach()).backward();
  EXPECT_THAT(x.grad(), Holds(3));
  const NoGrad no_grad;
  EXPECT_FALSE((x * 2).requires_grad());
  x -= x.grad();
  EXPECT_THAT(x, Holds(0));
  EXPECT_REFUSED((x * 2).backward(), "backward", "does not depend");
}

TEST_P(Autograd, GradLeavesLeavesAlone) {
  const Tensor x = tensor(3.0, leaf()), unused = ones({2}, leaf()), h = x * x;
  const Tensors grads = grad({h * h}, {x, h, unused});
  EXPECT_THAT(grads, ElementsAre(Holds(108), Holds(18), Holds({0, 0})));
  EXPECT_FALSE(x.grad().defined());
}

TEST_P(Autograd, RefusesASecondPassUnlessRetained) {
  const Tensor x = tensor(3.0, leaf()), y = x * x;
  y.backward({}, {.retain_graph = true});
  y.backward();
  EXPECT_REFUSED(y.backward(), "backward", "retain_graph");
  EXPECT_THAT(x.grad(), Holds(12));
  EXPECT_REFUSED(ones({2}, leaf()).backward(), "backward", "(2)");
  EXPECT_REFUSED(ones({2}, leaf()).backward(ones({3}, on())), "backward", "(3)");
  EXPECT_REFUSED(ones({2}, leaf()).backward(ones({2}, on(kComplex64))), "backward", "complex64");
  EXPECT_REFUSED(ones({2}, on(kInt64)).requires_grad_(), "requires_grad_", "int64");
}

WEFT_TEST_BOTH_MODES(Autograd, FollowsWritesThroughViews) {
  const Tensor x = tensor({1, 2, 3}, leaf()), y = x.clone(), earlier_view = y.view({3, 1});
  y[Slice(1)] *= 5;
  (y * y).sum().backward({}, {.retain_graph = true});
  EXPECT_THAT(x.grad(), Holds({2, 100, 150}));
  EXPECT_THAT(grad({earlier_view.sum()}, {x})[0], Holds({1, 5, 5}));

  const auto assemble = [](const Tensor& a, const Tensor& b) {
    const Tensor out = zeros({3, 3}, a.options()), columns = out.t(), spread = out[0].expand({2, 3});
    columns[1].copy_(a);
    diagonal(out) += b;
    out[0] *= out[2];
    out.mul_(out);
    return spread * columns[1];
  };
  EXPECT_THAT(gradcheck(assemble, {randn({3}, leaf(kFloat64)), randn({}, leaf(kFloat64))}), Passes());
}

WEFT_TEST_BOTH_MODES(Autograd, RefusesWritesThatWouldCorruptAGradient) {
  const Tensor x = tensor({1, 2, 3}, leaf()), other = ones({3}, leaf());
  EXPECT_REFUSED(x += 1, "add", "a leaf");
  EXPECT_REFUSED(x[0].zero_(), "fill_", "a view of a leaf");
  const Tensor y = exp(x), loss = (y + other).sum();
  y[Slice(1)].zero_();
  EXPECT_REFUSED(loss.backward(), "backward", "that exp saved");
  EXPECT_FALSE(other.grad().defined());
  const Tensor untracked = (NoGrad(), y[0]);
  EXPECT_REFUSED(untracked += 1, "add", "NoGrad");
}

WEFT_TEST_BOTH_MODES(Autograd, RefusesOverlappingWrites) {
  const Tensor a = tensor({{1, 2}, {3, 4}}, on()), v = a.view({4});
  EXPECT_REFUSED(a += a.t(), "add", "overlaps");
  EXPECT_REFUSED(a += a[0], "add", "overlaps");
  EXPECT_REFUSED(v[Slice(1)] += v[Slice({}, -1)], "add", "overlaps");
  EXPECT_REFUSED(v[Slice(1)].copy_(v[Slice({}, -1)]), "copy_", "overlaps");
  EXPECT_REFUSED(a[0].expand({2, 2}).triu_(), "triu_", "share memory");
  EXPECT_THAT(a, Holds({{1, 2}, {3, 4}}));
  a.select(1, 0) += a.select(1, 1);
  EXPECT_THAT(a += a, Holds({{6, 4}, {14, 8}}));
}

TEST_P(Autograd, LongTapesNeedNoStack) {
  static Device where;
  where = device();
  const auto work = [](void*) -> void* {
    const auto chain = [](bool runs_backward) {
      const Tensor x = tensor(1.0, {kFloat32, where, true}), one = ones({}, {kFloat32, where, true});
      Tensor y = x;
      for (int i = 0; i < 100'000; ++i) y = (where.is_cpu() || i % 100 == 0 ? y * one : y.view({1})).view({});
      if (!runs_backward) return;
      y.backward();
      EXPECT_THAT(x.grad(), Holds(1));
    };
    for (const bool runs_backward : {false, true}) {
      chain(runs_backward);
      compile(chain)(runs_backward);
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, work, nullptr), 0);
  pthread_join(thread, nullptr);
}

TEST_P(Autograd, TapesDoNotKeepThemselvesAlive) {
  const int64_t before = memory_stats(device()).live_bytes;
  const auto body = [] {
    const Tensor x = ones({100}, leaf()), y = exp(x), z = y.clone();
    z += z * x;
    y.sum().backward({}, {.create_graph = true});
  };
  for (int round = 0; round < 1000; ++round) body();
  {
    const auto compiled = compile(body);
    for (int round = 0; round < 1000; ++round) compiled();
  }
  EXPECT_EQ(memory_stats(device()).live_bytes, before);
}

TEST_F(GpuTest, GradientsCrossDevices) {
  const Tensor x = tensor({1, 2}, {kFloat32, kCpu, true}), y = zeros({2}, {.device = kCuda});
  (square(x.to(kCuda)) + y.copy_(x)).sum().backward();
  EXPECT_EQ(x.grad().device(), kCpu);
  EXPECT_THAT(x.grad(), Holds({3, 5}));
}

}  // namespace
}  // namespace weft::testing
