#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using namespace nn;

WEFT_DEVICE_SUITE(Layers);

TEST_P(Layers, HooksSeeAndReplaceValuesUntilRemoved) {
  Sequential model(ReLU{}, Identity{});
  Tensor seen;
  const HookHandle before = model[0].register_forward_pre_hook([](const Tensor& x) { return -x; });
  model[0].register_forward_hook([&](const Tensor&, const Tensor& out) {
    seen = out;
    return Tensor();
  });
  model.register_forward_hook([](const Tensor& x, const Tensor& out) { return x + 10 * out; });
  const Tensor x = tensor({-1, 2}, on());
  EXPECT_THAT(model(x), Holds({9, 2}));
  EXPECT_THAT(seen, Holds({1, 0}));
  before.remove();
  EXPECT_THAT(model(x), Holds({-1, 22}));
}

TEST(Sequential, ReplacesALayerButCannotBeAssignedThrough) {
  static_assert(!std::is_assignable_v<Layer&, Linear> && !std::is_assignable_v<Module&, Linear>);
  Sequential model(Linear(4, 8), Linear(8, 1000), ReLU{});
  model.replace(1, Linear(8, 2));
  EXPECT_EQ(model(ones({4})).sizes(), Shape({2}));
  EXPECT_REFUSED(model.replace(3, ReLU()), "Sequential", "position 3");
}

TEST_P(Layers, EachCallsItsFunctionWithItsOptions) {
  const Tensor x = randn({2, 4, 3, 3}, on());
  const auto expect = [&](auto layer, const auto& function) {
    layer.to(device());
    EXPECT_THAT(layer(x), IsNear(function(layer), 1e-6)) << typeid(layer).name();
  };
  expect(LeakyReLU(0.5), [&](auto&) { return leaky_relu(x, 0.5); });
  expect(ELU(2), [&](auto&) { return elu(x, 2); });
  expect(SiLU(), [&](auto&) { return silu(x); });
  expect(Softplus(2, 1), [&](auto&) { return softplus(x, 2, 1); });
  expect(LogSoftmax(1), [&](auto&) { return log_softmax(x, 1); });
  expect(AdaptiveAvgPool2d(1), [&](auto&) { return avg_pool2d(x, 3); });
  expect(Upsample({.scale_factor = 2}),
         [&](auto&) { return x.view({2, 4, 3, 1, 3, 1}).expand({2, 4, 3, 2, 3, 2}).reshape({2, 4, 6, 6}); });
  expect(Pad({1, 2}, PadMode::kReflect), [&](auto&) { return pad(x, {1, 2}, PadMode::kReflect); });
  expect(RMSNorm(3, {.eps = 0.5}), [&](auto&) { return rms_norm(x, {3}, {}, 0.5); });
  expect(GroupNorm(2, 4, {.eps = 0.5}), [&](auto&) { return group_norm(x, 2, {}, {}, 0.5); });
  expect(Conv2d(4, 2, 2, {.padding = kSame}), [&](auto& c) { return conv2d(pad(x, {0, 1, 0, 1}), c.weight, c.bias); });
  expect(ConvTranspose2d(4, 6, 2, {.stride = 2, .groups = 2}),
         [&](auto& c) { return conv_transpose2d(x, c.weight, c.bias, {.stride = 2, .groups = 2}); });
  EXPECT_EQ(Conv1d(3, 5, 2, {.stride = 2})(ones({3, 6})).sizes(), Shape({5, 3}));
}

TEST_P(Layers, LossesCarryTheirWeightsAlong) {
  const Tensor weight = tensor({1.0, 3.0}), x = randn({3, 2}, on()), y = rand({3, 2}, on()),
               labels = tensor({0, 1, 1}, on(kInt64));
  const auto expect = [&](Loss loss, const Tensor& target, const Tensor& expected) {
    loss.to(device());
    EXPECT_THAT(loss(x, target), IsNear(expected));
  };
  const Tensor moved = weight.to(device());
  expect(CrossEntropyLoss({.weight = weight}), labels, cross_entropy(x, labels, {.weight = moved}));
  expect(NLLLoss({.ignore_index = 0, .weight = weight}), labels,
         nll_loss(x, labels, {.ignore_index = 0, .weight = moved}));
  expect(BCEWithLogitsLoss({.pos_weight = weight}), y, binary_cross_entropy_with_logits(x, y, {.pos_weight = moved}));
  expect(KLDivLoss(Reduce::kBatchMean), y, kl_div(x, y, Reduce::kSum) / 3);
  expect(MSELoss(Reduce::kSum), y, mse_loss(x, y, Reduce::kSum));
  expect(L1Loss(), y, l1_loss(x, y));
  expect(SmoothL1Loss(Reduce::kNone, 2), y, smooth_l1_loss(x, y, Reduce::kNone, 2));
  expect(HuberLoss(Reduce::kMean, 0.5), y, huber_loss(x, y, Reduce::kMean, 0.5));
  EXPECT_EQ(weight.device(), kCpu);
}

TEST_P(Layers, EmbeddingLeavesItsPaddingRowAlone) {
  Embedding table(3, 2, {.padding_idx = -2});
  table.to(device());
  table(tensor({1, 2, 2}, on(kInt32))).sum().backward();
  EXPECT_THAT(table.weight[1], Holds({0, 0}));
  EXPECT_THAT(table.weight.grad(), Holds({{0, 0}, {0, 0}, {2, 2}}));
  EXPECT_REFUSED(table(tensor({3}, on(kInt64))).cpu(), "embedding", "3");
}

TEST_P(Layers, ExtremeInputsStayFinite) {
  const Tensor x = tensor({-1e4, 1e4}, leaf());
  for (const Tensor& y :
       {silu(x), elu(x), softplus(x, 1, kInf), binary_cross_entropy_with_logits(x, tensor({1, 0}, on()))}) {
    const Tensor slope = grad({y.sum()}, {x}, {}, {.create_graph = true})[0];
    EXPECT_TRUE(isfinite(y + slope + grad({slope.sum()}, {x})[0]).all().item<bool>());
  }
  const Tensor impossible = tensor({{0.0, -kInf}}, on());
  EXPECT_THAT(cross_entropy(impossible, tensor({{1, 0}}, on())), Holds(0));
  EXPECT_THAT(kl_div(impossible, tensor({{1, 0}}, on())), Holds(0));
  EXPECT_THAT(interpolate(tensor({{{kNan, 1.0, 2.0}}}, on()),
                          {.size = {5}, .mode = Interpolation::kLinear, .align_corners = true}),
              Holds({{{kNan, kNan, 1, 1.5, 2}}}));
}

TEST_P(Layers, WrongArgumentsAreNamed) {
  const Tensor x = ones({1, 4, 3, 3}, on());
  EXPECT_REFUSED(pad(x, {3, 0}, PadMode::kReflect), "pad", "too short");
  EXPECT_REFUSED(pad(x, {1}), "pad", "pairs");
  EXPECT_REFUSED(pad(x, {-2, -2}), "pad", "out of range");
  EXPECT_REFUSED(interpolate(x, {}), "interpolate", "either");
  EXPECT_REFUSED(interpolate(x, {.scale_factor = 0.1}), "interpolate", "to 0");
  EXPECT_REFUSED(interpolate(x[0], {.scale_factor = 2, .mode = Interpolation::kBilinear}), "interpolate", "(4, 3, 3)");
  EXPECT_REFUSED(Embedding(5, 3, {9}), "Embedding", "padding_idx 9");
  EXPECT_REFUSED(group_norm(x, 3), "group_norm", "3 groups");
  EXPECT_REFUSED(conv2d(x, x, {}, {.stride = 2, .padding = kSame}), "conv2d", "stride of 1");
  EXPECT_REFUSED(conv_transpose2d(x, x), "conv_transpose2d", "does not fit");
  EXPECT_REFUSED(nll_loss(x, full({1, 3, 3}, 4, on(kInt64))).cpu(), "nll_loss", "target 4");
  EXPECT_REFUSED(cross_entropy(x, x, {.weight = ones({3}, on())}), "cross_entropy", "4 classes");
  EXPECT_REFUSED(LayerNorm(3, {.eps = -1}), "LayerNorm", "eps");
}

TEST_P(Layers, InitializersHaveTheirDistributions) {
  const Tensor w = empty({100, 50, 8}, leaf());
  const auto expect = [](const Tensor& values, double deviation, double bound) {
    EXPECT_NEAR(stddev(values).item<double>(), deviation, 0.02 * deviation);
    EXPECT_LE(abs(values).amax().item<double>(), bound * (1 + 1e-6));
  };
  expect(init::xavier_uniform_(w), std::sqrt(2.0 / 1200), std::sqrt(6.0 / 1200));
  expect(init::xavier_normal_(w, 2), std::sqrt(8.0 / 1200), kInf);
  expect(init::kaiming_uniform_(w), std::sqrt(2.0 / 400), std::sqrt(6.0 / 400));
  expect(init::kaiming_normal_(w, init::Fan::kOut), std::sqrt(2.0 / 800), kInf);
  expect(init::trunc_normal_(w), 0.8796, 2);
  expect(init::trunc_normal_(w, 0, 0.02), 0.02, 0.2);
  EXPECT_THAT(init::ones_(w).amin(), Holds(1));
  EXPECT_TRUE(w.is_leaf() && w.requires_grad());
}

}  // namespace
}  // namespace weft::testing
