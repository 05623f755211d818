#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using namespace optim;

void expect_rates(Schedule schedule, const Optimizer& optimizer, const std::vector<double>& rates) {
  for (const double rate : rates) {
    EXPECT_NEAR(optimizer.lr(), rate, 1e-12) << "at step " << schedule.steps();
    schedule.step();
  }
}

TEST(Schedules, StayAtTheirLastRate) {
  SGD sgd({ones({1})}, {.lr = 5});
  expect_rates(CosineSchedule(sgd, 3, 1), sgd, {5, 4, 2, 1, 1, 1});
  expect_rates(OneCycleSchedule(sgd, 4, {.pct_start = 0.5, .div_factor = 2, .final_div_factor = 5}), sgd,
               {0.5, 1, 0.55, 0.1, 0.1, 0.1});
}

TEST(Schedules, WarmupLeadsIntoAnother) {
  SGD sgd({ones({1})}, {.lr = 8});
  expect_rates(WarmupSchedule(StepSchedule(sgd, 2, 0.5), 4, 0), sgd, {0, 2, 4, 6, 8, 8, 4, 4});
  expect_rates(WarmupSchedule(sgd, 0), sgd, {2, 2});
}

TEST(Schedules, TakeOnAGroupThatIsAddedLater) {
  SGD sgd({ones({1})}, {.lr = 8});
  StepSchedule schedule(sgd, 1, 0.5);
  schedule.step();
  sgd.add_param_group({ones({1})}, {.lr = 4});
  schedule.step();
  EXPECT_EQ(sgd.lr(0), 2);
  EXPECT_EQ(sgd.lr(1), 1);
}

TEST(Schedules, RefuseBadArgumentsAndChangeNothing) {
  SGD sgd({ones({1})}, {.lr = 8});
  EXPECT_REFUSED(CosineSchedule(sgd, 0), "CosineSchedule", "total_steps");
  EXPECT_REFUSED(CosineSchedule(sgd, 5, -1), "CosineSchedule", "min_lr");
  EXPECT_REFUSED(StepSchedule(sgd, 0), "StepSchedule", "step_size");
  EXPECT_REFUSED(StepSchedule(sgd, 1, kNan), "StepSchedule", "gamma");
  EXPECT_REFUSED(WarmupSchedule(sgd, -1), "WarmupSchedule", "steps");
  EXPECT_REFUSED(WarmupSchedule(CosineSchedule(sgd, 5), 5, 2), "WarmupSchedule", "start_factor");
  EXPECT_REFUSED(OneCycleSchedule(sgd, 5, {.pct_start = 1.5}), "OneCycleSchedule", "pct_start");
  EXPECT_REFUSED(OneCycleSchedule(sgd, 5, {.max_momentum = 1}), "OneCycleSchedule", "max_momentum");
  EXPECT_REFUSED(OneCycleSchedule(sgd, 5, {.div_factor = 0}), "OneCycleSchedule", "div_factor");
  EXPECT_REFUSED(LambdaSchedule(sgd, nullptr), "LambdaSchedule", "empty");
  LambdaSchedule falling(sgd, [](int64_t step) { return 1 - 2 * step; });
  EXPECT_REFUSED(falling.step(), "LambdaSchedule", "learning rate");
  EXPECT_EQ(falling.steps(), 0);
  EXPECT_EQ(sgd.lr(), 8);
  LBFGS lbfgs({ones({1})});
  EXPECT_REFUSED(OneCycleSchedule(lbfgs, 5), "LBFGS", "no momentum");
  EXPECT_EQ(lbfgs.lr(), 1);
}

}  // namespace
}  // namespace weft::testing
