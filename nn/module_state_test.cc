#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

struct Tied : nn::Layer {
  Tied() { head.weight = table.weight; }
  Tensor forward(const Tensor& x) override { return head(norm(table(x))); }
  void list(nn::Members& members) override {
    members.module("table", table);
    members.module("norm", norm);
    members.module("head", head);
  }

  nn::Embedding table{3, 2};
  nn::BatchNorm1d norm{2};
  nn::Linear head{2, 3, {.bias = false}};
};

StateDict cloned(nn::Module& module) {
  StateDict state = module.state_dict();
  for (auto& [name, tensor] : state) tensor = tensor.cpu().clone();
  return state;
}

WEFT_DEVICE_SUITE(ModuleState);

TEST_P(ModuleState, LoadsFromAnyDeviceAndFloatingTypeIntoTheSameTensors) {
  Tied source, target;
  source.to(kFloat64);
  source(tensor({0, 2, 1}));
  target.to(device());
  const Tensor held = target.table.weight;
  target.load_state_dict(source.state_dict());
  EXPECT_THAT(held, IsNear(source.table.weight));
  EXPECT_THAT(target.norm.running_mean, IsNear(source.norm.running_mean, 1e-7));
  EXPECT_EQ(target.norm.num_batches_tracked.item<int>(), 1);
  EXPECT_TRUE(held.requires_grad() && held.is_leaf() && held.device() == device() && held.dtype() == kFloat32);
}

TEST_P(ModuleState, ReportsEveryProblemTogetherAndChangesNothing) {
  Tied model, other;
  model.to(device());
  const StateDict before = cloned(model);
  StateDict state = cloned(other);
  state.erase("norm.bias");
  state["extra"] = ones({});
  state["norm.weight"] = ones({3});
  state["norm.running_var"] = ones({2}, {kInt64});
  for (const char* part : {"missing: norm.bias", "unexpected: extra",
                           "norm.weight has shape (3), but the module's has (2)", "norm.running_var is int64"})
    EXPECT_REFUSED(model.load_state_dict(state), "load_state_dict", part);
  EXPECT_REFUSED(model.load_state_dict(state, {.strict = false}), "load_state_dict", "has shape (3)");
  for (const auto& [name, tensor] : model.state_dict()) EXPECT_THAT(tensor, IsNear(before.at(name))) << name;
}

TEST_P(ModuleState, RenamesTransposesAndReportsWhatItPassedOver) {
  nn::Linear layer(2, 3);
  layer.to(device());
  const Tensor stored = randn({2, 3});
  const nn::LoadReport report = layer.load_state_dict(
      {{"model.weight", stored}, {"model.mask", ones({})}, {"model.scale", ones({})}},
      {.strict = false,
       .rename = [](const std::string& key) { return key.ends_with("mask") ? "" : key.substr(6); },
       .transpose = [](const std::string& name) { return name == "weight"; }});
  EXPECT_THAT(layer.weight, IsNear(stored.t()));
  EXPECT_THAT(report.missing, ElementsAre("bias"));
  EXPECT_THAT(report.unexpected, ElementsAre("scale"));
}

TEST_P(ModuleState, TakesATiedWeightUnderEitherNameButNotTwoValues) {
  Tied model;
  model.to(device());
  EXPECT_EQ(model.parameter_count(), 10);
  StateDict state = cloned(model);
  state["head.weight"] = ones({3, 2});
  EXPECT_REFUSED(model.load_state_dict(state), "load_state_dict", "head.weight is tied to table.weight");
  state.erase("table.weight");
  state.erase("norm.num_batches_tracked");
  model.load_state_dict(state);
  EXPECT_THAT(model.table.weight, IsNear(ones({3, 2})));
}

TEST_P(ModuleState, SwapsItsOwnTensors) {
  nn::LayerNorm norm(2);
  norm.to(device());
  norm.load_state_dict({{"weight", norm.bias}, {"bias", norm.weight}});
  EXPECT_THAT(stack({norm.weight, norm.bias}), Holds({{0, 0}, {1, 1}}));
}

TEST_P(ModuleState, LoadingAndFreezingBetweenCompiledCallsTakeEffect) {
  nn::Linear layer(1, 1);
  layer.to(device());
  optim::SGD sgd(layer.parameters(), {.lr = 1});
  const Tensor x = ones({1}, leaf());
  auto step = compile([&] {
    sgd.zero_grad();
    layer(x).sum().backward();
    sgd.step();
  });
  for (int i = 0; i < 3; ++i) step();
  layer.load_state_dict({{"weight", full({1, 1}, 5.0)}, {"bias", full({1}, 7.0)}});
  step();
  layer.freeze();
  step();
  EXPECT_THAT(layer.weight, Holds({{4}}));
  layer.unfreeze();
  step();
  EXPECT_THAT(layer.bias, Holds({5}));
}

TEST(ModuleSummary, ListsTheTreeAndCountsTiedWeightsOnce) {
  Tied model;
  model.norm.freeze();
  std::ostringstream text;
  text << model;
  EXPECT_EQ(text.str(),
            "Tied\n"
            "  table: Embedding  weight (3, 2)\n"
            "  norm: BatchNorm1d  weight (2) frozen, bias (2) frozen\n"
            "  head: Linear  weight (3, 2) tied\n"
            "10 parameters, 6 trainable\n");
}

}  // namespace
}  // namespace weft::testing
