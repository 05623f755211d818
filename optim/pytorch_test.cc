// Twenty steps of each optimizer and schedule against PyTorch's, from reference/generate.py.

#include "weft/optim/reference/fixtures.h"
#include "weft/optim/reference/values.h"

namespace weft::testing {
namespace {

using namespace optim;

using MakeSchedule = std::function<Schedule(Optimizer&)>;

WEFT_DEVICE_SUITE(AgreesWithPyTorch);

void expect(Device device, const std::string& name, const MakeOptimizer& make_optimizer,
            const MakeSchedule& make_schedule = {}, DType dtype = kFloat64, double tolerance = 1e-12) {
  const std::vector<double>& expected = kPyTorchResults.at(name);
  const auto position_at = [&](size_t first) { return from_span(std::span(expected).subspan(first, 4), {4}); };
  for (const bool is_compiled : {false, true}) {
    SCOPED_TRACE(concat(name, " in ", dtype, is_compiled ? ", compiled" : ", eager"));
    Valley valley({dtype, device, true});
    const auto optimizer = make_optimizer(valley.parameters);
    auto schedule = make_schedule ? std::optional(make_schedule(*optimizer)) : std::nullopt;
    const auto eager = [&] {
      valley.step(*optimizer);
      if (schedule) schedule->step();
    };
    auto compiled = compile(eager, {.poison_temporaries = true});
    const auto run = [&](int steps) {
      while (steps-- > 0) is_compiled ? compiled() : eager();
    };
    run(3);
    EXPECT_EQ(valley.evaluations, expected[0]);
    EXPECT_THAT(valley.position(), IsNear(position_at(1), tolerance));
    const int64_t plans = compiled.plans_built();
    run(17);
    EXPECT_THAT(valley.position(), IsNear(position_at(5), tolerance));
    EXPECT_TRUE(optimizer->needs_closure() || compiled.plans_built() == plans);
  }
}

void expect_in_both_precisions(Device device, const std::string& name, const MakeOptimizer& make) {
  expect(device, name, make);
  expect(device, name, make, {}, kFloat32, 1e-5);
}

TEST_P(AgreesWithPyTorch, Sgd) {
  expect_in_both_precisions(device(), "sgd", with<SGD>());
  expect_in_both_precisions(device(), "sgd_dampened",
                            with<SGD>({.lr = 0.01, .momentum = 0.9, .dampening = 0.3, .weight_decay = 0.1}));
  expect(device(), "sgd_nesterov", with<SGD>({.lr = 0.005, .momentum = 0.8, .nesterov = true}));
  expect(device(), "sgd_maximize", with<SGD>({.lr = 1e-4, .weight_decay = 0.5, .maximize = true}));
}

TEST_P(AgreesWithPyTorch, Adam) {
  expect(device(), "adam", with<Adam>());
  expect_in_both_precisions(
      device(), "adam_amsgrad",
      with<Adam>({.lr = 0.1, .betas = {0.8, 0.7}, .eps = 1e-3, .weight_decay = 0.1, .amsgrad = true}));
  expect(device(), "adamw", with<AdamW>());
  expect_in_both_precisions(device(), "adamw_groups",
                            with<AdamW>({.lr = 0.05, .weight_decay = 0.2}, {.lr = 0.01, .weight_decay = 0}));
}

TEST_P(AgreesWithPyTorch, RmsProp) {
  expect(device(), "rmsprop", with<RMSprop>());
  expect_in_both_precisions(
      device(), "rmsprop_centered",
      with<RMSprop>({.alpha = 0.9, .eps = 1e-3, .weight_decay = 0.1, .momentum = 0.5, .centered = true}));
}

TEST_P(AgreesWithPyTorch, Lbfgs) {
  constexpr LineSearch kWolfe = LineSearch::kStrongWolfe;
  expect(device(), "lbfgs", with<LBFGS>());
  expect(device(), "lbfgs_short", with<LBFGS>({.lr = 0.2, .max_iter = 3, .max_eval = 9, .history_size = 4}));
  expect(device(), "lbfgs_wolfe", with<LBFGS>({.max_iter = 4, .line_search_fn = kWolfe}));
  expect(device(), "lbfgs_wolfe_far", with<LBFGS>({.lr = 30, .max_iter = 1, .max_eval = 9, .line_search_fn = kWolfe}));
  expect(device(), "lbfgs_wolfe_near",
         with<LBFGS>({.lr = 1e-3, .max_iter = 1, .max_eval = 9, .line_search_fn = kWolfe}));
}

TEST_P(AgreesWithPyTorch, Schedules) {
  const MakeOptimizer sgd = with<SGD>({.lr = 0.01, .momentum = 0.5}, {.lr = 0.004, .momentum = 0.5});
  expect(device(), "cosine", sgd, [](Optimizer& o) { return CosineSchedule(o, 20, 0.001); });
  expect(device(), "step", sgd, [](Optimizer& o) { return StepSchedule(o, 7); });
  expect(device(), "lambda", sgd,
         [](Optimizer& o) { return LambdaSchedule(o, [](int64_t step) { return 1.0 / (1 + step); }); });
  expect(device(), "warmup", sgd, [](Optimizer& o) { return WarmupSchedule(o, 8); });
  expect(device(), "warmup_cosine", sgd, [](Optimizer& o) { return WarmupSchedule(CosineSchedule(o, 15), 5, 0.1); });
  const MakeSchedule one_cycle = [](Optimizer& o) { return OneCycleSchedule(o, 20); };
  expect(device(), "one_cycle", sgd, one_cycle);
  expect(device(), "one_cycle_adam", with<Adam>({.lr = 0.01}, {.lr = 0.004}), one_cycle);
  expect(device(), "one_cycle_linear", sgd, [](Optimizer& o) {
    return OneCycleSchedule(o, 20, {.anneal_strategy = Anneal::kLinear, .cycle_momentum = false, .three_phase = true});
  });
}

}  // namespace
}  // namespace weft::testing
