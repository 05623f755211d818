#include <cmath>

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
  for (const optim::SGDOptions o : {optim::SGDOptions{0.1}, {0.1, 0.9, 0.01}, {0.1, 0.5, 0, true}}) {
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
}

TEST(CosineSchedule, FallsToItsFloorAndStays) {
  optim::SGD sgd({ones({1})}, {.lr = 5});
  optim::CosineSchedule schedule(sgd, 3, 1);
  for (const double expected : {4, 2, 1, 1}) {
    schedule.step();
    EXPECT_NEAR(sgd.lr(), expected, 1e-12);
  }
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
