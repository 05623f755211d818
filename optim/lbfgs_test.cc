#include "weft/optim/reference/fixtures.h"

namespace weft::testing {
namespace {

using namespace optim;

WEFT_DEVICE_SUITE(Lbfgs);

Optimizer::Closure closure_of(Optimizer& optimizer, const std::function<Tensor()>& loss_of) {
  return [&optimizer, loss_of] {
    optimizer.zero_grad();
    Tensor loss = loss_of();
    loss.backward();
    return loss;
  };
}

TEST_P(Lbfgs, FitsATransposedParameterAndLeavesAFrozenOne) {
  const Tensor w = zeros({3, 2}, on()).t().detach().requires_grad_(), frozen = ones({}, on());
  const Tensor target = tensor({{1, 2, 3}, {4, 5, 6}}, on());
  LBFGS lbfgs({frozen, w}, {.line_search_fn = LineSearch::kStrongWolfe});
  const NoGrad no_grad;
  EXPECT_THAT(lbfgs.step(closure_of(lbfgs, [&] { return square(w * frozen - target).sum(); })), Holds(91));
  EXPECT_THAT(w, IsNear(target, 1e-5));
  EXPECT_THAT(frozen, Holds(1));
}

TEST_P(Lbfgs, BacksAwayFromANanLoss) {
  const Tensor x = full({}, 3, leaf(kFloat64));
  LBFGS lbfgs({x}, {.lr = 20, .max_iter = 50, .max_eval = 500, .line_search_fn = LineSearch::kStrongWolfe});
  lbfgs.step(closure_of(lbfgs, [&] { return x - log(x); }));
  EXPECT_THAT(x, Holds(1, 1e-4));
}

TEST_P(Lbfgs, AClosureThatThrowsChangesNothing) {
  Valley valley(leaf());
  LBFGS lbfgs(valley.parameters, {.max_iter = 5});
  valley.step(lbfgs);
  const Tensor position = valley.position();
  const StateDict state = snapshot(lbfgs);
  int calls = 0;
  const auto failing = [&] { return ++calls < 3 ? valley.loss() : matmul(ones({2}), ones({3})); };
  EXPECT_THROW(lbfgs.step(closure_of(lbfgs, failing)), Error);
  EXPECT_THAT(valley.position(), IsNear(position, 0));
  expect_state(lbfgs, state);
}

TEST(LbfgsArguments, AreChecked) {
  const Tensor w = ones({2});
  EXPECT_REFUSED(LBFGS({w}, {.max_iter = 0}), "LBFGS", "max_iter");
  EXPECT_REFUSED(LBFGS({w}, {.tolerance_grad = -1}), "LBFGS", "tolerance_grad");
  EXPECT_REFUSED(LBFGS({w}, {.history_size = 0}), "LBFGS", "history_size");
  LBFGS lbfgs({w});
  Optimizer& optimizer = lbfgs;
  EXPECT_REFUSED(optimizer.step(), "LBFGS", "step(closure)");
  EXPECT_REFUSED(lbfgs.add_param_group({ones({1})}, {}), "LBFGS", "one group");
  EXPECT_REFUSED(lbfgs.step(nullptr), "LBFGS", "empty");
  EXPECT_REFUSED(GradScaler(kCpu).step(lbfgs), "GradScaler", "closure");
}

}  // namespace
}  // namespace weft::testing
