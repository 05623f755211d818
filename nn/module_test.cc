#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Modules);

struct Tied : nn::Layer {
  Tied() { second.weight = first.weight; }
  Tensor forward(const Tensor& x) override { return second(norm(first(x))); }
  void list(nn::Members& members) override {
    members.module("first", first);
    members.module("norm", norm);
    members.module("second", second);
  }

  nn::Linear first{3, 3, {.bias = false}}, second{3, 3};
  nn::BatchNorm1d norm{3};
};

std::vector<std::string> names_of(const nn::NamedTensors& tensors) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) names.push_back(name);
  return names;
}

TEST(Module, NamesItsTensorsAsPyTorchDoes) {
  nn::Sequential model(nn::ReLU{}, Tied{});
  EXPECT_THAT(names_of(model.named_parameters()),
              ElementsAre("1.first.weight", "1.norm.weight", "1.norm.bias", "1.second.bias"));
  EXPECT_THAT(names_of(model.named_buffers()),
              ElementsAre("1.norm.running_mean", "1.norm.running_var", "1.norm.num_batches_tracked"));
  EXPECT_THAT(model.named_modules(),
              ::testing::IsSupersetOf({std::pair<std::string, nn::Module*>{"", &model}, {"1", &model[1]}}));
  EXPECT_THAT(model.named_modules(), ::testing::Contains(::testing::Key("1.norm")));
}

TEST(Module, ACopySharesTensorsButNotModes) {
  nn::Sequential model(nn::Linear(2, 2), nn::Dropout());
  nn::Sequential copy = model;
  copy.eval();
  EXPECT_TRUE(model[1].is_training());
  EXPECT_FALSE(copy[1].is_training());
  EXPECT_TRUE(copy.parameters()[0].is_same(model.parameters()[0]));
}

TEST(Module, StartsWithPyTorchsDistribution) {
  const nn::Conv2d conv(32, 64, {2, 4}, {.groups = 4});
  EXPECT_EQ(conv.weight.sizes(), Shape({64, 8, 2, 4}));
  EXPECT_THAT(abs(conv.weight).amax(), Holds(0.125, 1e-3));
  EXPECT_THAT(abs(conv.weight).mean(), Holds(0.0625, 3e-3));
}

TEST_P(Modules, MovingKeepsHandlesAndGradients) {
  nn::Linear layer(2, 1, {.bias = false});
  optim::SGD sgd(layer.parameters(), {.lr = 1, .momentum = 0.5});
  layer.weight.detach().zero_();
  layer(ones({1, 2})).sum().backward();
  sgd.step();
  layer.to(device());
  layer.to(kFloat64);
  layer(ones({1, 2}, on(kFloat64))).sum().backward();
  sgd.step();
  EXPECT_TRUE(layer.weight.device() == device() && layer.weight.dtype() == kFloat64);
  EXPECT_THAT(layer.weight, Holds({{-3.5, -3.5}}));
}

TEST_P(Modules, BatchNormTracksStatisticsOnlyInTraining) {
  for (const bool vendor : {false, true}) {
    set_vendor_kernels(vendor);
    nn::BatchNorm1d norm(1);
    norm.to(device());
    norm(tensor({{1}, {5}}, on()));
    EXPECT_REFUSED(norm(ones({1, 1}, on())), "batch_norm", "more than one value");
    norm.eval();
    EXPECT_THAT(norm(full({1, 1}, 0.3, on())), Holds({{0}}, 1e-6));
    EXPECT_THAT(norm.running_mean, Holds({0.3}, 1e-6));
    EXPECT_THAT(norm.running_var, Holds({1.7}, 1e-6));
    EXPECT_THAT(norm.num_batches_tracked, Holds(1));
  }
}

TEST_P(Modules, AutocastUsesHalfProductsAndKeepsFloatGradients) {
  nn::Sequential model(nn::Conv2d(3, 8, 3), nn::BatchNorm2d(8), nn::GELU(), nn::AvgPool2d(2), nn::Flatten(),
                       nn::LayerNorm(32), nn::Linear(32, 5));
  model.to(device());
  const Tensor x = randn({4, 3, 6, 6}, on()), labels = tensor({0, 1, 2, 3}, on(kInt64)), weight = model.parameters()[0];
  const Tensor exact = grad({nn::cross_entropy(model(x), labels)}, {weight})[0];
  const Autocast mixed(kBFloat16);
  const Tensor logits = model(x), loss = nn::cross_entropy(logits, labels);
  loss.backward();
  EXPECT_EQ(logits.dtype(), kBFloat16);
  EXPECT_EQ(loss.dtype(), kFloat32);
  EXPECT_EQ(weight.grad().dtype(), kFloat32);
  EXPECT_THAT(weight.grad(), IsNear(exact, 0.02));
}

TEST_P(Modules, ConvolutionsGiveChannelsLastAndLaterOpsKeepIt) {
  const Tensor y = nn::conv2d(ones({2, 3, 6, 6}, on()), ones({4, 3, 3, 3}, on()));
  const Tensor z =
      nn::max_pool2d(nn::relu(nn::batch_norm(y, {}, {}, {}, {}, {.training = true}) + ones({4, 1, 1}, on())), 2);
  EXPECT_EQ(z.strides(), Shape({16, 1, 8, 4}));
  EXPECT_REFUSED(z.view({2, -1}), "view", "reshape");
}

TEST_P(Modules, EmptyBatchesGoThrough) {
  nn::Sequential model(nn::Conv2d(1, 2, 3), nn::BatchNorm2d(2), nn::MaxPool2d(2), nn::Flatten(), nn::LayerNorm(2),
                       nn::Linear(2, 3));
  model.to(device());
  model(zeros({0, 1, 4, 4}, on())).sum().backward();
  for (const Tensor& parameter : model.parameters()) EXPECT_THAT(parameter.grad(), IsNear(zeros_like(parameter)));
}

TEST_P(Modules, WrongArgumentsAreNamed) {
  const Tensor x = ones({1, 2, 4, 4}, on());
  EXPECT_REFUSED(nn::conv2d(x, ones({1, 3, 3, 3}, on())), "conv2d",
                 "(1, 2, 4, 4) does not fit a weight of shape (1, 3, 3, 3)");
  EXPECT_REFUSED(nn::conv2d(x, ones({1, 2, 5, 5}, on())), "conv2d", "does not fit within");
  EXPECT_REFUSED(nn::conv2d(x, ones({1, 2, 3, 3}, on(kFloat64))), "conv2d", "float32 and float64");
  EXPECT_REFUSED(nn::conv2d(x, ones({1, 2, 3, 3}, on()), {}, {.stride = 0}), "conv2d", "stride (0, 0)");
  EXPECT_REFUSED(nn::max_pool2d(x, 5), "max_pool2d", "does not fit");
  EXPECT_REFUSED(nn::avg_pool2d(x, 2, {.padding = 2}), "avg_pool2d", "more than half");
  EXPECT_REFUSED(nn::batch_norm(x, {}, {}), "batch_norm", "running statistics");
  EXPECT_REFUSED(nn::layer_norm(x, {3}), "layer_norm", "(3)");
  EXPECT_REFUSED(nn::mse_loss(ones({4, 1}, on()), ones({4}, on())), "mse_loss", "(4, 1)");
  EXPECT_REFUSED(nn::cross_entropy(x[0][0], zeros({3}, on(kInt64))), "cross_entropy", "(3)");
  EXPECT_REFUSED(nn::cross_entropy(x[0][0], full({4}, -1, on(kInt64))).item(), "cross_entropy",
                 "target -1 is out of range");
  EXPECT_REFUSED(nn::dropout(x, 1.5), "dropout", "1.5");
}

}  // namespace
}  // namespace weft::testing
