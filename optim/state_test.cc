#include "weft/optim/reference/fixtures.h"

namespace weft::testing {
namespace {

using namespace optim;

WEFT_DEVICE_SUITE(OptimizerState);

std::vector<std::string> keys_of(Stateful& object) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : object.state_dict()) keys.push_back(concat(key, ':', value.dtype()));
  return keys;
}

// The second optimizer starts with other options, and with state of its own.
void expect_resumes(const MakeOptimizer& make, const MakeOptimizer& make_other, TensorOptions leaf) {
  Valley first(leaf), second(leaf);
  const auto original = make(first.parameters), resumed = make_other(second.parameters);
  second.step(*resumed);
  for (int step = 0; step < 3; ++step) first.step(*original);
  resumed->load_state_dict(snapshot(*original));
  for (size_t i = 0; i < 2; ++i) second.parameters[i].detach().copy_(first.parameters[i].detach());
  for (int step = 0; step < 3; ++step) {
    first.step(*original);
    second.step(*resumed);
  }
  EXPECT_THAT(second.position(), IsNear(first.position(), 0));
  expect_state(*resumed, snapshot(*original));
}

TEST_P(OptimizerState, ResumesToTheBit) {
  expect_resumes(with<SGD>({.lr = 0.01, .momentum = 0.9, .dampening = 0.1}), with<SGD>(), leaf());
  expect_resumes(with<SGD>({.lr = 0.01}), with<SGD>({.momentum = 0.5}), leaf());
  expect_resumes(with<AdamW>({.lr = 0.1, .amsgrad = true}, {.betas = {0.3, 0.7}}), with<AdamW>({}, {}), leaf());
  expect_resumes(with<Adam>({.lr = 0.1, .maximize = true}), with<Adam>(), leaf(kBFloat16));
  expect_resumes(with<RMSprop>({.momentum = 0.3, .centered = true}), with<RMSprop>(), leaf(kFloat64));
  expect_resumes(with<LBFGS>({.max_iter = 4, .history_size = 3, .line_search_fn = LineSearch::kStrongWolfe}),
                 with<LBFGS>({.max_iter = 2}), leaf());
}

WEFT_TEST_BOTH_MODES(OptimizerState, IsCopiedNotShared) {
  for (const bool is_compiled : {false, true}) {
    const Tensor p = zeros({}, on()), q = full({}, -1, on());
    SGD first({p}, {.lr = 1, .momentum = 0.5}), second({q});
    for (const Tensor& parameter : {p, q}) parameter.set_grad(ones({}, on()));
    const auto run = [&] {
      first.step();
      second.load_state_dict(first.state_dict());
      first.step();
      second.step();
    };
    is_compiled ? compile(run)() : run();
    EXPECT_THAT(stack({p, q}), Holds({-2.5, -2.5}));
  }
}

TEST_P(OptimizerState, LoadsBetweenCompiledCalls) {
  Valley valley(leaf());
  AdamW adam(valley.parameters, {.lr = 0.1});
  WarmupSchedule schedule(OneCycleSchedule(adam, 10), 2);
  GradScaler scaler(device(), {.growth_interval = 2});
  auto step = compile([&] {
    adam.zero_grad();
    scaler.scale(valley.loss()).backward();
    scaler.step(adam);
    scaler.update();
    schedule.step();
  });
  const auto run = [&] {
    for (int i = 0; i < 3; ++i) step();
    return cat({valley.position(), scaler.get_scale().view({1})});
  };
  // First from before there is any state, and then from the middle.
  for (int round = 0; round < 2; ++round) {
    const StateDict of_adam = snapshot(adam), of_schedule = snapshot(schedule), of_scaler = snapshot(scaler);
    const Tensors start = {valley.parameters[0].detach().clone(), valley.parameters[1].detach().clone()};
    const Tensor expected = run();
    const int64_t plans = step.plans_built();
    adam.load_state_dict(of_adam);
    schedule.load_state_dict(of_schedule);
    scaler.load_state_dict(of_scaler);
    for (size_t i = 0; i < 2; ++i) valley.parameters[i].detach().copy_(start[i]);
    EXPECT_THAT(run(), IsNear(expected, 0));
    EXPECT_EQ(step.plans_built(), plans);
  }
}

TEST_P(OptimizerState, ThatDoesNotFitIsRefusedWhole) {
  Valley valley(leaf());
  Adam adam(valley.parameters, {.lr = 0.1});
  valley.step(adam);
  const StateDict early = snapshot(adam);
  valley.step(adam);
  adam.set_lr(0.5);
  const StateDict state = snapshot(adam);
  const auto expect_refused = [&](const StateDict& bad, std::string_view text) {
    EXPECT_REFUSED(adam.load_state_dict(bad), "load_state_dict", text);
    expect_state(adam, state);
  };
  const auto changed = [&](const std::string& key, const Tensor& value) {
    StateDict result = early;
    result.erase(key);
    if (value.defined()) result[key] = value;
    return result;
  };
  expect_refused({}, "kind is missing");
  expect_refused(AdamW(valley.parameters).state_dict(), "this Adam, which is unchanged: it is the state of AdamW");
  expect_refused(Adam({ones({3}), ones({1, 2})}).state_dict(),
                 "parameter 1 has shape (1), but the state is for (1, 2)");
  expect_refused(Adam({ones({3})}).state_dict(), "group 0 has 1 parameters, not 2");
  expect_refused(with<Adam>({}, {})(valley.parameters)->state_dict(), "2 parameter groups, not 1");
  expect_refused(changed("state.1.exp_avg_sq", {}), "state.1.exp_avg_sq is missing");
  expect_refused(changed("state.1.step", {}), "state.1.step is missing");
  expect_refused(changed("state.1.step", tensor(-1)), "state.1.step is -1");
  expect_refused(changed("state.1.exp_avg", ones({2})), "state.1.exp_avg has shape (2), not (1)");
  expect_refused(changed("state.1.exp_avg", tensor({1})), "is int64, not float32");
  expect_refused(changed("state.2.exp_avg", ones({1})), "state.2.exp_avg is unexpected");
  expect_refused(changed("param_groups.0.beta2", tensor(1, {kFloat64})), "beta");
  const auto load = adam.prepare_load(early);
  expect_state(adam, state);
  load();
  expect_state(adam, early);
}

TEST(ScheduleState, RestoresTheRatesAndRefusesAnotherKind) {
  SGD first({ones({1})}, {.lr = 0.1}), second({ones({1})}, {.lr = 7});
  OneCycleSchedule original(first, 10), resumed(second, 10);
  for (int step = 0; step < 4; ++step) original.step();
  resumed.load_state_dict(original.state_dict());
  for (int step = 0; step < 2; ++step, original.step(), resumed.step()) expect_state(second, first.state_dict());
  EXPECT_REFUSED(resumed.load_state_dict(WarmupSchedule(CosineSchedule(first, 3), 2).state_dict()), "load_state_dict",
                 "the state of WarmupSchedule(CosineSchedule)");
  second.add_param_group({ones({1})});
  EXPECT_REFUSED(resumed.load_state_dict(original.state_dict()), "load_state_dict", "1 parameter groups, not 2");
  EXPECT_EQ(resumed.steps(), 6);
}

// Files hold these names, so they must not change.
TEST(StateKeys, AreThoseOfTheManual) {
  Valley valley({.requires_grad = true});
  const auto keys_after_a_step = [&](Optimizer&& optimizer) {
    valley.step(optimizer);
    return keys_of(optimizer);
  };
  using ::testing::IsSupersetOf;
  const Tensors one = {valley.parameters[0]};
  EXPECT_THAT(keys_after_a_step(Adam(one, {.amsgrad = true})),
              ElementsAre("kind:uint8", "param_groups.0.amsgrad:bool", "param_groups.0.beta1:float64",
                          "param_groups.0.beta2:float64", "param_groups.0.eps:float64", "param_groups.0.lr:float64",
                          "param_groups.0.maximize:bool", "param_groups.0.param_count:int64",
                          "param_groups.0.weight_decay:float64", "params.0.shape:int64", "state.0.exp_avg:float32",
                          "state.0.exp_avg_sq:float32", "state.0.max_exp_avg_sq:float32", "state.0.step:int64"));
  EXPECT_THAT(keys_after_a_step(SGD(one, {.momentum = 0.5})), IsSupersetOf({"state.0.momentum_buffer:float32"}));
  EXPECT_THAT(
      keys_after_a_step(RMSprop(one, {.momentum = 0.5, .centered = true})),
      IsSupersetOf({"state.0.square_avg:float32", "state.0.grad_avg:float32", "state.0.momentum_buffer:float32"}));
  EXPECT_THAT(
      keys_after_a_step(LBFGS(one)),
      IsSupersetOf({"n_iter:int64", "t:float64", "H_diag:float64", "d:float32", "prev_flat_grad:float32",
                    "history_length:int64", "history.0.s:float32", "history.0.y:float32", "history.0.ro:float64"}));
  SGD sgd(one);
  StepSchedule schedule(sgd, 1);
  EXPECT_THAT(keys_of(schedule), ElementsAre("base_lrs:float64", "kind:uint8", "last_epoch:int64", "last_lrs:float64"));
  GradScaler scaler(kCpu);
  EXPECT_THAT(keys_of(scaler), ElementsAre("backoff_factor:float64", "growth_factor:float64", "growth_interval:int64",
                                           "growth_tracker:int64", "kind:uint8", "scale:float32"));
}

}  // namespace
}  // namespace weft::testing
