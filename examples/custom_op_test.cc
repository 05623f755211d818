// How to test an op of your own: ./bazelw test //examples:custom_op_test

#include "weft/examples/custom_op.h"

#include "weft/tests/oracles.h"
#include "weft/tests/testing.h"

namespace weft::examples {
namespace {

using namespace weft::testing;

// The least: first and second derivatives against finite differences.
TEST(Softsign, HasTheRightGradient) {
  const Tensor x = randn({3, 4}, {.dtype = kFloat64, .device = Device::best(), .requires_grad = true});
  for (const auto softsign : {softsign_formula, softsign_lambdas, softsign_kernel})
    EXPECT_THAT(gradgradcheck(softsign, {x}), Passes());
}

// The most: a record gets every test that Weft's own ops do, on both devices, on strided inputs and inside compile().
OpRecord record(const char* name, Tensor (*softsign)(const Tensor&), DTypes dtypes) {
  return {.name = name,
          .dtypes = dtypes,
          .run = [=](const Tensors& x) { return softsign(x[0]); },
          .oracle = elementwise([](const Values& x) { return x[0] / (1 + std::abs(x[0])); }),
          .samples = {{{{3, 4}}}, {{{0}}}},
          .backends = kAnyBackend,
          .refuses_other_dtypes = false};
}

const bool kRegistered = register_op_tests(
    "SoftsignRecord", {record("formula", softsign_formula, kFloats), record("lambdas", softsign_lambdas, kFloats),
                       record("kernel", softsign_kernel, only(kFloat64))});

}  // namespace
}  // namespace weft::examples
