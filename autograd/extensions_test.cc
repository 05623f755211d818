// Hooks, checkpoints and anomaly detection, each eager and compiled.

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

class Extensions : public FreshTest, public ::testing::WithParamInterface<std::tuple<Device, bool>> {
 protected:
  void SetUp() override {
    if (device().is_cuda()) {
      WEFT_NEEDS_GPU()
    }
  }

  static Device device() { return std::get<0>(GetParam()); }
  static TensorOptions leaf(DType dtype = kFloat32) { return {dtype, device(), true}; }
  static void run(const std::function<void()>& body) {
    std::get<1>(GetParam()) ? compile(body, {.poison_temporaries = true})() : body();
    synchronize(device());
  }
};

INSTANTIATE_TEST_SUITE_P(, Extensions, ::testing::Combine(::testing::Values(kCpu, kCuda), ::testing::Bool()),
                         [](const auto& info) {
                           return concat(std::get<0>(info.param).is_cpu() ? "cpu" : "cuda",
                                         std::get<1>(info.param) ? "_compiled" : "");
                         });

TEST_P(Extensions, HooksSeeWholeGradientsAndMayReplaceThem) {
  const Tensor x = tensor({1, 2}, leaf());
  Tensor seen;
  const HookHandle doubling = x.register_hook([](const Tensor& grad) { return grad * 2; });
  const auto body = [&] {
    const Tensor y = x * 3, other = x * 5;
    y.register_hook([&](const Tensor& grad) {
      seen = grad;
      return Tensor();
    });
    other.register_hook([](const Tensor& grad) { return grad.zero_(); });
    (y + other + y).sum().backward();
  };
  run(body);
  EXPECT_THAT(seen, Holds({2, 2}));
  EXPECT_THAT(x.grad(), Holds({12, 12}));
  x.requires_grad_(false).requires_grad_();
  EXPECT_THAT(grad({x.sum()}, {x})[0], Holds({2, 2}));
  doubling.remove();
  run(body);
  EXPECT_THAT(x.grad(), Holds({18, 18}));
}

TEST_P(Extensions, AHookThatFailsChangesNoGradient) {
  const Tensor a = ones({2}, leaf()), b = ones({2}, leaf());
  b.register_hook([](const Tensor& grad) { return grad[0]; });
  EXPECT_REFUSED(run([&] { (a * b).sum().backward(); }), "register_hook", "shape ()");
  EXPECT_FALSE(a.grad().defined());
  EXPECT_REFUSED(a.detach().register_hook({}), "register_hook", "does not require");
}

TEST_P(Extensions, RetainedGradientsFollowWritesInPlace) {
  const Tensor x = tensor({1, 2}, leaf());
  Tensor y;
  run([&] {
    y = x * 2;
    y.retain_grad();
    y.retain_grad();
    y *= 3;
    (square(y).sum() + y.sum()).backward();
  });
  EXPECT_THAT(y.grad(), Holds({13, 25}));
  EXPECT_THAT(x.grad(), Holds({78, 150}));
}

TEST_P(Extensions, ACheckpointChangesNeitherGradientsNorState) {
  const auto results = [&](bool recomputes) {
    manual_seed(3);
    nn::Sequential inner(nn::Linear(4, 4), nn::Dropout(0.5), nn::BatchNorm1d(4), nn::Tanh());
    inner.to(device());
    const Tensor x = randn({6, 4}, leaf());
    const auto once = [&](const Tensor& v) { return recomputes ? checkpoint(std::ref(inner), v) : inner(v); };
    const auto twice = [&](const Tensor& v) { return once(nn::dropout(once(v))); };
    run([&] {
      Tensor y;
      {
        const Autocast mixed;
        y = recomputes ? checkpoint(twice, x) : twice(x);
      }
      (y * rand({6, 4}, y.options())).sum().backward();
    });
    Tensors all = inner.buffers();
    for (const Tensor& parameter : inner.parameters()) all.push_back(parameter.grad());
    all.insert(all.end(), {x.grad(), rand({})});
    return all;
  };
  const Tensors expected = results(false), actual = results(true);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_THAT(actual[i], IsNear(expected[i], 1e-6)) << i;
}

TEST_P(Extensions, CheckpointsSaveMemory) {
  const Tensor x = randn({1 << 16, 32}, leaf()), w = randn({32, 32}, {.device = device()}) / 6;
  const auto peak = [&](bool recomputes) {
    const auto segment = [&](Tensor v) {
      for (int i = 0; i < 6; ++i) v = tanh(matmul(v, w));
      return v;
    };
    reset_peak_memory(device());
    const int64_t before = memory_stats(device()).live_bytes;
    run([&] {
      Tensor y = x;
      for (int i = 0; i < 8; ++i) y = recomputes ? checkpoint(segment, y) : segment(y);
      y.sum().backward();
    });
    return memory_stats(device()).peak_bytes - before;
  };
  EXPECT_LT(peak(true), peak(false) / 2);
}

TEST_P(Extensions, ACheckpointHasHigherDerivativesAndNoticesChanges) {
  const Tensor x = randn({3}, leaf(kFloat64)), scale = ones({3}, x.options());
  const auto function = [&](const Tensor& v) {
    return checkpoint([&](const Tensor& u) { return exp(sin(u + scale)); }, v);
  };
  run([&] { EXPECT_THAT(gradgradcheck(function, {x}), Passes()); });
  const Tensor y = function(x).sum();
  scale *= 2;
  EXPECT_REFUSED(run([&] { y.backward(); }), "checkpoint", "was written");
  int calls = 0;
  const Tensor z = checkpoint([&](const Tensor& u) { return calls++ == 0 ? exp(u) : exp(exp(u)); }, x).sum();
  EXPECT_REFUSED(run([&] { z.backward(); }), "checkpoint", "other work");
}

TEST_P(Extensions, ACheckpointLeavesTheHistoryOfWhatItWrites) {
  const Tensor x = tensor({1, 2}, leaf()), total = zeros({2}, x.options());
  run([&] {
    const Tensor y = checkpoint([&](const Tensor& u) { return total += u * u, exp(u); }, x);
    grad({y.sum()}, {x}, {}, {.retain_graph = true});
    EXPECT_THAT(grad({total.sum()}, {x})[0], Holds({2, 4}));
    EXPECT_REFUSED(checkpoint([](const Tensor& u) { return u.add_(1); }, x * 1), "checkpoint", "wrote to an input");
  });
}

TEST_P(Extensions, AnomalyModeNamesTheFirstOpToMakeANan) {
  const Tensor x = tensor({0, 1, 4}, leaf());
  const auto detecting = [&](const std::function<void()>& body) {
    run([&] {
      const DetectAnomaly detect;
      body();
    });
  };
  EXPECT_REFUSED(detecting([&] { sqrt(log(x - 2) - 5).sum(); }), "log", "made 2 NaN");
  EXPECT_REFUSED(detecting([&] { (sqrt(x) * x).sum().backward(); }), "sqrt", "backward pass made 1 NaN");
  EXPECT_REFUSED(detecting([&] { (sqrt(x) - sqrt(x)).sum().backward(); }), "sum of gradients", "1 NaN");
  x.set_grad({});
  detecting([&] { (exp(x) + full({}, kNan, x.options()) + tensor(kNan).to(device())).sum().backward(); });
  EXPECT_THAT(x.grad(), IsNear(exp(x), 1e-6));
  run([&] { EXPECT_THAT(log(x - 2)[0], Holds(kNan)); });
}

}  // namespace
}  // namespace weft::testing
