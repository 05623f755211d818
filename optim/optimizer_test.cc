#include <cmath>

#include "weft/core/instruction.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Optimizers);

using Rule = std::function<double(double parameter, double grad, int step, std::array<double, 2>& state)>;

// Five steps on 40 parameters of mixed sizes and layouts, against the rule applied to one number at a time.
void expect_follows(const std::function<std::unique_ptr<optim::Optimizer>(const Tensors&)>& make, const Rule& rule,
                    TensorOptions options) {
  Tensors parameters = {randn({}, options), randn({0}, options), randn({33, 17}, options).t(),
                        randn({3001}, options)[Slice(1)]};
  for (int64_t size = 1; parameters.size() < 40; size += 7) parameters.push_back(randn({size}, options));
  const auto joined = [](Tensors tensors) {
    for (Tensor& tensor : tensors) tensor = tensor.detach().flatten();
    return cat(tensors);
  };
  std::vector<double> expected = joined(parameters).to_vector<double>();
  std::vector<std::array<double, 2>> states(expected.size());
  const auto optimizer = make(parameters);
  for (int step = 1; step <= 5; ++step) {
    Tensors grads;
    for (const Tensor& parameter : parameters)
      parameter.set_grad(grads.emplace_back(randn(parameter.sizes(), options)));
    optimizer->step();
    const std::vector<double> values = joined(grads).to_vector<double>();
    for (size_t i = 0; i < values.size(); ++i) expected[i] = rule(expected[i], values[i], step, states[i]);
  }
  EXPECT_THAT(joined(parameters),
              IsNear(from_span(expected, {std::ssize(expected)}), options.dtype == kFloat64 ? 1e-13 : 1e-6));
}

TEST_P(Optimizers, SgdFollowsItsRule) {
  for (const optim::SGDOptions o : {optim::SGDOptions{.lr = 0.1},
                                    {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.01},
                                    {.lr = 0.1, .momentum = 0.5, .nesterov = true}}) {
    const Rule rule = [=](double p, double g, int, std::array<double, 2>& state) {
      g += o.weight_decay * p;
      state[0] = o.momentum * state[0] + g;
      return p - o.lr * (o.nesterov ? g + o.momentum * state[0] : state[0]);
    };
    expect_follows([=](const Tensors& p) { return std::make_unique<optim::SGD>(p, o); }, rule,
                   on(o.nesterov ? kFloat64 : kFloat32));
  }
}

TEST_P(Optimizers, AdamWFollowsItsRule) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const optim::AdamWOptions o{.lr = 0.01, .betas = {dtype == kFloat32 ? 0.9 : 0, 0.999}, .weight_decay = 0.1};
    const Rule rule = [=](double p, double g, int step, std::array<double, 2>& state) {
      state = {o.betas[0] * state[0] + (1 - o.betas[0]) * g, o.betas[1] * state[1] + (1 - o.betas[1]) * g * g};
      const double mean = state[0] / (1 - std::pow(o.betas[0], step)),
                   square = state[1] / (1 - std::pow(o.betas[1], step));
      return p * (1 - o.lr * o.weight_decay) - o.lr * mean / (std::sqrt(square) + o.eps);
    };
    expect_follows([=](const Tensors& p) { return std::make_unique<optim::AdamW>(p, o); }, rule, on(dtype));
  }
}

TEST_P(Optimizers, SkipParametersWithoutAGradient) {
  const Tensor used = ones({2}, leaf()), unused = ones({2}, leaf());
  optim::AdamW adam({used, unused}, {.lr = 0.5, .weight_decay = 1});
  used.sum().backward();
  adam.step();
  adam.zero_grad();
  adam.step();
  EXPECT_THAT(used, Holds({0, 0}, 1e-6));
  EXPECT_THAT(unused, Holds({1, 1}));
}

TEST_P(Optimizers, AStepInvalidatesATapeThatSavedTheParameter) {
  const Tensor w = ones({2}, leaf()), loss = square(w).sum();
  optim::SGD sgd({w});
  loss.backward({}, {.retain_graph = true});
  sgd.step();
  EXPECT_REFUSED(loss.backward(), "backward", "written in place");
}

TEST(OptimizerArguments, MustNotShareElements) {
  const Tensor flat = ones({4});
  const auto part = [&](int64_t start) { return flat.narrow(0, start, 2).detach().requires_grad_(); };
  EXPECT_REFUSED(optim::SGD({part(0), part(1)}), "SGD", "shares elements");
  const Tensor a = part(0), b = part(2);
  optim::SGD sgd({a, b}, {.lr = 0.25});
  a.set_grad(b.detach());
  b.set_grad(ones({2}));
  EXPECT_REFUSED(sgd.step(), "SGD", "another parameter");
  a.set_grad(a.detach());
  sgd.step();
  EXPECT_THAT(flat, IsNear(full({4}, 0.75), 0));
}

TEST(OptimizerArguments, AreChecked) {
  const Tensor w = ones({2}, {.requires_grad = true});
  EXPECT_REFUSED(optim::SGD({w, w}), "SGD", "twice");
  EXPECT_REFUSED(optim::SGD({w * 2}), "SGD", "computed from");
  EXPECT_REFUSED(optim::SGD({w}, {.lr = -1}), "SGD", "learning rate");
  EXPECT_REFUSED(optim::AdamW({w}, {.betas = {1, 0.5}}), "AdamW", "beta");
  EXPECT_REFUSED(optim::SGD(Tensors{}), "SGD", "no parameters");
  EXPECT_REFUSED(optim::SGD({w}, {.momentum = kNan}), "SGD", "momentum must be finite");
  EXPECT_REFUSED(optim::SGD({w}, {.dampening = 2}), "SGD", "dampening");
  EXPECT_REFUSED(optim::SGD({w}, {.nesterov = true}), "SGD", "Nesterov");
  EXPECT_REFUSED(optim::SGD({w}, {.momentum = 0.5, .dampening = 0.5, .nesterov = true}), "SGD", "Nesterov");
  EXPECT_REFUSED(optim::Adam({w}, {.eps = -1}), "Adam", "eps");
  EXPECT_REFUSED(optim::RMSprop({w}, {.alpha = 1.5}), "RMSprop", "alpha");
  EXPECT_REFUSED(optim::RMSprop({w}, {.weight_decay = kInf}), "RMSprop", "weight_decay");
  EXPECT_REFUSED(optim::SGD({w}).step_unless(w), "SGD", "0-d bool");
  EXPECT_REFUSED(optim::SGD({w}).step([] { return Tensor(); }), "SGD", "must return the loss");
}

TEST(OptimizerArguments, ManySlicesOfOneStorageAreCheckedQuickly) {
  // Comparing all pairs would take five billion comparisons.
  const Tensor flat = zeros({100'000});
  Tensors slices;
  for (int64_t i = flat.numel(); i-- > 0;) slices.push_back(flat[i]);
  EXPECT_EQ(optim::SGD(slices).parameters().size(), slices.size());
  slices.push_back(flat[7]);
  EXPECT_REFUSED(optim::SGD{slices}, "SGD",
                 "parameter 100000 is listed twice, or shares elements with parameter 99992");
  const Tensor matrix = zeros({3, 2});
  EXPECT_NO_THROW(optim::SGD({matrix.select(1, 0), matrix.select(1, 1)}));
  EXPECT_REFUSED(optim::SGD({matrix.select(1, 0), matrix.select(1, 1).narrow(0, 0, 1), matrix[2]}), "SGD", "shares");
}

TEST_P(Optimizers, EachGroupHasItsOwnOptions) {
  const Tensor weight = ones({1}, leaf()), bias = ones({1}, leaf()), late = ones({1}, leaf());
  optim::SGD sgd({{{weight}, {.lr = 0.25, .weight_decay = 1}}, {{bias}, {.lr = 0.25}}, {}});
  EXPECT_REFUSED(sgd.add_param_group({late, bias}), "SGD", "twice");
  EXPECT_REFUSED(sgd.add_param_group({late}, {.lr = -1}), "SGD", "learning rate");
  EXPECT_REFUSED(sgd.set_lr(1, 3), "SGD", "no group 3");
  EXPECT_REFUSED(sgd.set_options({.lr = 9, .nesterov = true}), "SGD", "Nesterov");
  sgd.add_param_group({late}, {.lr = 2});
  EXPECT_EQ(sgd.group_count(), 4);
  (weight + bias + late).backward(ones({1}, on()));
  sgd.step();
  EXPECT_THAT(cat({weight, bias, late}), Holds({0.5, 0.75, -1}));
  sgd.set_lr(0);
  sgd.set_lr(0.5, 1);
  sgd.step();
  EXPECT_THAT(cat({weight, bias, late}), Holds({0.5, 0.25, -1}));
}

TEST_P(Optimizers, AFrozenParameterWaitsUntilItIsUnfrozen) {
  const Tensor w = ones({1}, leaf()), frozen = ones({1}, on());
  optim::AdamW adam({w, frozen}, {.lr = 0.25, .eps = 0, .weight_decay = 0});
  auto step = compile([&] {
    adam.zero_grad();
    (w + frozen).sum().backward();
    adam.step();
  });
  step();
  EXPECT_THAT(cat({w, frozen}), Holds({0.75, 1}, 1e-6));
  frozen.requires_grad_();
  step();
  EXPECT_THAT(cat({w, frozen}), Holds({0.5, 0.75}, 1e-6));
}

WEFT_TEST_BOTH_MODES(Optimizers, AdamUpdatesTheStorageOfATransposedParameter) {
  for (const bool is_compiled : {false, true}) {
    const Tensor storage = zeros({2, 3}, on()), w = storage.t();
    optim::Adam adam({w}, {.lr = 1, .eps = 1});
    w.set_grad(tensor({{1, -1}, {3, -3}, {0, 7}}, on()));
    const auto step = [&] { adam.step(); };
    is_compiled ? compile(step)() : step();
    EXPECT_THAT(storage, Holds({{-0.5, -0.75, 0}, {0.5, 0.75, -0.875}}, 1e-6));
  }
}

TEST_P(Optimizers, APlainStepIsALaunchOrTwoAndNoTransfer) {
  Tensors parameters;
  for (int64_t size = 2; size < 10; ++size) parameters.emplace_back(ones({size}, on())).set_grad(ones({size}, on()));
  const auto launches = [&](optim::Optimizer&& optimizer) {
    const TransferStats before = transfer_stats();
    optimizer.step();
    const LaunchLog log;
    optimizer.step();
    EXPECT_EQ(transfer_stats(), before);
    return log.entries().size();
  };
  EXPECT_EQ(launches(optim::SGD(parameters, {.momentum = 0.9})), 1);
  EXPECT_EQ(launches(optim::RMSprop(parameters, {.centered = true})), 1);
  EXPECT_EQ(launches(optim::AdamW(parameters)), 2);
}

TEST_P(Optimizers, CenteredRmsPropSurvivesASteadyGradient) {
  const Tensor w = zeros({100}, on());
  optim::RMSprop rmsprop({w}, {.alpha = 0.3, .centered = true});
  w.set_grad(randn({100}, on()));
  for (int step = 0; step < 30; ++step) rmsprop.step();
  EXPECT_TRUE(isfinite(w).all().item<bool>());
}

TEST_F(GpuTest, ABadLabelSkipsTheUpdateAndThrowsAtTheNextRead) {
  const Tensor logits = ones({2, 3}, {kFloat32, kCuda, true});
  optim::AdamW adam({logits}, {.lr = 0.5, .weight_decay = 0});
  const auto step = [&](int64_t label) {
    adam.zero_grad();
    nn::cross_entropy(logits, tensor({0, label}, {.device = kCuda})).backward();
    adam.step();
  };
  step(3);
  EXPECT_REFUSED(logits.cpu(), "cross_entropy", "target 3 is out of range for 3 classes");
  EXPECT_THAT(logits, Holds({{1, 1, 1}, {1, 1, 1}}));
  step(2);
  EXPECT_THAT(logits, Holds({{1.5, 0.5, 0.5}, {0.5, 0.5, 1.5}}, 1e-6));
}

TEST_P(Optimizers, AHugeGradientDoesNotMakeNan) {
  const Tensor w = ones({2}, on());
  optim::AdamW adam({w});
  for (const Tensor& grad : {tensor({3e19, 1e30}, on()), ones({2}, on())}) {
    w.set_grad(grad);
    adam.step();
  }
  EXPECT_THAT(w, Holds({1, 1}, 0.01));
}

}  // namespace
}  // namespace weft::testing
