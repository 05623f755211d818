// The harness must fail on planted faults, or its passes would mean nothing.

#include "weft/autograd/tape.h"
#include "weft/tests/oracles.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Harness);

OpRecord doubling(const std::function<Tensor(const Tensor&)>& function) {
  return {"double",
          kEverything,
          [=](const Tensors& x) { return function(x[0]); },
          elementwise([](const Values& x) { return 2.0 * x[0]; }),
          {{{{3, 4}}}}};
}

Tensor with_gradient(const Tensor& x, const std::function<Tensor(const Tensor&)>& gradient) {
  return autograd::derived("planted", x.detach() * 2, x, gradient);
}

TEST_P(Harness, PassesARightOp) {
  const OpRecord record = doubling([](const Tensor& x) { return x * 2; });
  for (const Check check : {check_forward, check_against_cpu, check_gradient, check_strided, check_fast_paths})
    EXPECT_EQ(check(record, device()), "");
}

TEST_P(Harness, CatchesAWrongForward) {
  EXPECT_THAT(check_forward(doubling([](const Tensor& x) { return x * 2 + 1e-10; }), device()),
              HasSubstr("float64: result 0: element"));
  EXPECT_THAT(check_forward(doubling([](const Tensor& x) { return (x * 2).t(); }), device()),
              HasSubstr("the shape is (4, 3)"));
}

TEST_P(Harness, CatchesAWrongGradient) {
  const OpRecord record =
      doubling([](const Tensor& x) { return with_gradient(x, [](const Tensor& grad) { return grad * 2.001; }); });
  EXPECT_EQ(check_forward(record, device()), "");
  EXPECT_THAT(check_gradient(record, device()), HasSubstr("the gradient of input 0 is wrong"));
}

TEST_P(Harness, CatchesAnOpThatIgnoresStrides) {
  const OpRecord record = doubling([](const Tensor& x) { return x.is_contiguous() ? x * 2 : flip(x, {0}) * 2; });
  EXPECT_THAT(check_strided(record, device()), HasSubstr("arrangement 1"));
}

TEST_P(Harness, CatchesAWrongFastPath) {
  const OpRecord record = doubling([](const Tensor& x) {
    return with_gradient(x, [](const Tensor& grad) { return grad * (grad.dtype() == kBFloat16 ? 2.2 : 2); });
  });
  EXPECT_THAT(check_fast_paths(record, device()), HasSubstr("bfloat16: result 1"));
}

TEST_P(Harness, CatchesTheWrongBackEndAndAnUnlistedDType) {
  OpRecord record = doubling([](const Tensor& x) { return x * 2; });
  record.backends = {"mul", "onednn", "cudnn"};
  EXPECT_THAT(check_fast_paths(record, device()), HasSubstr("mul ran on weft"));
  record.dtypes = kNumbers;
  EXPECT_THAT(check_forward(record, device()), HasSubstr("accepts bool"));
}

TEST_F(GpuTest, HarnessCatchesATripThroughTheHost) {
  EXPECT_THAT(check_against_cpu(doubling([](const Tensor& x) { return (x.cpu() * 2).to(x.device()); }), kCuda),
              HasSubstr("copied between devices"));
}

}  // namespace
}  // namespace weft::testing
