// Clipping and loss scaling.

#include <cmath>

#include "weft/core/instruction.h"
#include "weft/optim/reference/fixtures.h"

namespace weft::testing {
namespace {

using namespace optim;

WEFT_DEVICE_SUITE(Clipping);
WEFT_DEVICE_SUITE(Scaling);

Tensors parameters_with(const Tensors& grads) {
  Tensors parameters;
  for (const Tensor& grad : grads) parameters.emplace_back(zeros_like(grad)).set_grad(grad);
  return parameters;
}

Tensor joined(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = tensor.flatten().to(kFloat64);
  return cat(tensors);
}

TEST_P(Clipping, ScalesGradientsOfAnySizeAndLayoutTogether) {
  for (const bool is_compiled : {false, true}) {
    const Tensors grads = {randn({}, on()),           randn({0, 3}, on()),
                           randn({70, 61}, on()).t(), randn({5001}, on())[Slice(1)],
                           randn({2048}, on()),       randn({50, 100}, on()).narrow(1, 1, 60),
                           randn({600'001}, on()),    randn({7}, on(kFloat64))};
    Tensors parameters = parameters_with(grads);
    parameters.push_back(ones({2}, on()));
    const Tensor before = joined(grads), expected = sqrt(square(before).sum());
    const auto eager = [&](double max_norm) { return clip_grad_norm_(parameters, max_norm); };
    auto compiled = compile(eager, {.poison_temporaries = true});
    for (const double max_norm : {kInf, 1000.0, 500.0}) {
      EXPECT_THAT(joined(grads), IsNear(before, 0));
      const TransferStats transfers = transfer_stats();
      const Tensor norm = is_compiled ? compiled(max_norm) : eager(max_norm);
      EXPECT_EQ(transfer_stats(), transfers);
      EXPECT_EQ(norm.device(), device());
      EXPECT_THAT(norm, IsNear(expected, 1e-12));
    }
    EXPECT_THAT(joined(grads), IsNear(before * 500 / (expected + 1e-6), 1e-7));
  }
}

TEST_P(Clipping, TakesThreeInstructionsForAnyNumberOfTensors) {
  Tensors grads;
  for (int64_t size = 100; size < 10'000; size += 300) grads.push_back(ones({size}, on()));
  const Tensors parameters = parameters_with(grads);
  const LaunchLog log;
  clip_grad_norm_(parameters, 1);
  EXPECT_EQ(log.entries().size(), 3);
}

TEST_P(Clipping, NeitherOverflowsNorUnderflows) {
  for (const double size : {1e30, 8e37, 1e-30}) {
    const Tensor grad = tensor({3 * size, 4 * size}, on());
    const Tensor norm = clip_grad_norm_(parameters_with({grad}), 1e-3);
    EXPECT_EQ(norm.dtype(), kFloat32);
    EXPECT_THAT(norm.to(kFloat64) / size, Holds(size == 8e37 ? kInf : 5, 1e-6));
    EXPECT_THAT(grad.to(kFloat64) / std::min(size, 2e-4), Holds({3, 4}, 1e-6));
  }
  const Tensor half = full({4}, 60'000, on(kFloat16));
  EXPECT_THAT(clip_grad_norm_(parameters_with({half}), 1), Holds(120'000));
  EXPECT_THAT(half, Holds({0.5, 0.5, 0.5, 0.5}));
}

TEST_P(Clipping, HandlesNothingNanAndBadArguments) {
  EXPECT_THAT(clip_grad_norm_({ones({2}, on())}, 1), Holds(0));
  EXPECT_THAT(clip_grad_norm_(parameters_with({ones({0}, on())}), 1), Holds(0));
  EXPECT_THAT(clip_grad_norm_(parameters_with({tensor({1, kNan}, on())}), 1), Holds(kNan));
  const Tensor grad = full({2}, 5, on());
  EXPECT_REFUSED(clip_grad_norm_(parameters_with({grad}), -1), "clip_grad_norm_", "max_norm");
  EXPECT_REFUSED(clip_grad_norm_(parameters_with({grad, grad[0]}), 1), "clip_grad_norm_", "share elements");
  EXPECT_THAT(grad, Holds({5, 5}));
}

TEST_F(GpuTest, ClippingAndScalingRefuseMixedDevices) {
  const Tensors parameters = parameters_with({ones({2}, {.device = kCuda}), ones({2})});
  EXPECT_REFUSED(clip_grad_norm_(parameters, 1), "clip_grad_norm_", "cpu");
  EXPECT_REFUSED(GradScaler(kCuda).unscale_(SGD({parameters[1]})), "GradScaler", "cpu");
  EXPECT_THAT(parameters[1].grad(), Holds({1, 1}));
}

// Powers of two scale exactly, so only the skipped steps could make a difference.
void expect_skips_bad_steps(const MakeOptimizer& make, Device device, bool is_compiled) {
  Valley plain({kFloat32, device, true}), scaled({kFloat32, device, true});
  const auto reference = make(plain.parameters), optimizer = make(scaled.parameters);
  GradScaler scaler(device, {.init_scale = 1024, .growth_interval = 2});
  const auto eager = [&](double poison) {
    optimizer->zero_grad();
    scaler.scale(scaled.loss() + (scaled.parameters[1] * poison).sum()).backward();
    scaler.unscale_(*optimizer);
    clip_grad_norm_(scaled.parameters, 2);
    scaler.step(*optimizer);
    scaler.update();
  };
  auto compiled = compile(eager, {.poison_temporaries = true});
  const std::vector<std::pair<double, double>> poisons_and_scales = {{kInf, 512}, {0, 512}, {kNan, 256},  {0, 256},
                                                                     {0, 512},    {0, 512}, {-1e38, 256}, {0, 256}};
  for (const auto& [poison, scale] : poisons_and_scales) {
    const StateDict state = snapshot(*optimizer);
    const Tensor position = scaled.position();
    const TransferStats transfers = transfer_stats();
    is_compiled ? compiled(poison) : eager(poison);
    EXPECT_EQ(transfer_stats(), transfers);
    EXPECT_THAT(scaler.get_scale(), Holds(scale));
    if (poison == 0) {
      reference->zero_grad();
      plain.loss().backward();
      clip_grad_norm_(plain.parameters, 2);
      reference->step();
      EXPECT_THAT(scaled.position(), IsNear(plain.position(), 1e-6));
    } else {
      EXPECT_THAT(scaled.position(), IsNear(position, 0));
      // The very first step makes the state, even though it is skipped.
      if (poison != kInf) expect_state(*optimizer, state);
    }
  }
  EXPECT_LE(compiled.plans_built(), 1);
}

TEST_P(Scaling, SkipsStepsWhoseGradientsAreNotFinite) {
  for (const bool is_compiled : {false, true}) {
    expect_skips_bad_steps(with<AdamW>({.lr = 0.1}, {.lr = 0.05}), device(), is_compiled);
    expect_skips_bad_steps(with<SGD>({.lr = 0.1, .momentum = 0.9, .dampening = 0.5}), device(), is_compiled);
    expect_skips_bad_steps(with<RMSprop>({.momentum = 0.5, .centered = true}), device(), is_compiled);
  }
}

TEST_P(Scaling, RescuesAGradientThatFloat16Loses) {
  for (const bool enabled : {false, true}) {
    const Tensor w = zeros({1}, leaf());
    SGD sgd({w}, {.lr = 0x1p30});
    GradScaler scaler(device(), {.enabled = enabled});
    scaler.scale((w.to(kFloat16).to(kFloat32) * 0x1p-30).sum()).backward();
    scaler.step(sgd);
    scaler.update();
    EXPECT_THAT(w, Holds({enabled ? -1 : 0}));
    EXPECT_THAT(scaler.get_scale(), Holds(enabled ? 65536 : 1));
  }
}

TEST_P(Scaling, JudgesEachOptimizerAlone) {
  const Tensors parameters = parameters_with({full({}, 8, on()), full({}, kInf, on())});
  SGD good({parameters[0]}, {.lr = 1}), bad({parameters[1]}, {.lr = 1}), idle({ones({1}, on())});
  GradScaler scaler(device(), {.init_scale = 4});
  for (SGD* optimizer : {&good, &bad, &idle}) scaler.step(*optimizer);
  scaler.update();
  EXPECT_THAT(stack({parameters[0], parameters[1], scaler.get_scale()}), Holds({-2, 0, 2}));
}

TEST_P(Scaling, KeepsTheScaleFiniteAndPositive) {
  for (const auto& [scale, grad] : {std::pair{0x1p127, 1.0}, {0x1p-126, kInf}}) {
    SGD sgd(parameters_with({full({}, grad, on())}));
    GradScaler scaler(device(), {.init_scale = scale, .growth_interval = 1});
    scaler.step(sgd);
    scaler.update();
    EXPECT_EQ(scaler.get_scale().item<double>(), scale);
  }
}

TEST(ScalerArguments, AreChecked) {
  EXPECT_REFUSED(GradScaler(kCpu, {.init_scale = 0}), "GradScaler", "scale must be positive");
  EXPECT_REFUSED(GradScaler(kCpu, {.growth_factor = 1}), "GradScaler", "growth_factor");
  EXPECT_REFUSED(GradScaler(kCpu, {.backoff_factor = 1}), "GradScaler", "backoff_factor");
  EXPECT_REFUSED(GradScaler(kCpu, {.growth_interval = 0}), "GradScaler", "growth_interval");
  GradScaler scaler(kCpu, {.init_scale = 2});
  EXPECT_REFUSED(scaler.update(), "GradScaler", "needs a step()");
  EXPECT_REFUSED(scaler.unscale_(SGD(parameters_with({ones({1}, {kFloat16})}))), "GradScaler", "float16");
  SGD sgd(parameters_with({ones({1})}), {.lr = 1});
  scaler.step(sgd);
  EXPECT_REFUSED(scaler.unscale_(sgd), "GradScaler", "already unscaled");
  EXPECT_REFUSED(scaler.step(sgd), "GradScaler", "already stepped");
  EXPECT_THAT(sgd.parameters()[0], Holds({-0.5}));
  StateDict state = snapshot(scaler);
  state["scale"] = tensor(0.0);
  EXPECT_REFUSED(scaler.load_state_dict(state), "load_state_dict", "scale must be positive");
  EXPECT_REFUSED(scaler.load_state_dict(sgd.state_dict()), "load_state_dict", "the state of SGD");
  EXPECT_THAT(scaler.get_scale(), Holds(2));
}

}  // namespace
}  // namespace weft::testing
