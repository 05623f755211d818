#include "weft/autograd/tape.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Gradcheck);

TEST_P(Gradcheck, PassesRightGradientsAndLeavesInputsAlone) {
  const Tensor a = randn({2, 3}, leaf(kFloat64)), b = randn({3, 2}, leaf(kFloat64)), before = a.detach().clone();
  const Generator::State state = Generator::global().state();
  EXPECT_THAT(gradcheck(matmul, {a, b}), Passes());
  EXPECT_THAT(gradcheck([](const Tensor& x) { return nn::dropout(x); }, {a}), Passes());
  EXPECT_THAT(a, IsNear(before));
  EXPECT_FALSE(a.grad().defined());
  EXPECT_EQ(Generator::global().state(), state);
}

TEST_P(Gradcheck, NamesTheWrongElement) {
  const auto one_wrong = [](const Tensor& x) {
    return autograd::derived("planted", x.detach().clone(), x, [](const Tensor& grad) {
      const Tensor result = grad.clone();
      result[1][2] *= 1.001;
      return result;
    });
  };
  const GradcheckResult result = gradcheck(one_wrong, {randn({2, 3}, leaf(kFloat64))});
  EXPECT_THAT(result, Not(Passes()));
  EXPECT_THAT(result.message, HasSubstr("input 0 is wrong in 1 of 6 elements; at (1, 2)"));
}

TEST_P(Gradcheck, CatchesAMissingConjugateALostTapeAndNan) {
  const auto unconjugated = [](const Tensor& z) {
    return autograd::derived("planted", z.detach() * Complex(0, 1), z,
                             [](const Tensor& grad) { return grad * Complex(0, 1); });
  };
  EXPECT_THAT(gradcheck(unconjugated, {randn({2}, leaf(kComplex128))}), Not(Passes()));
  EXPECT_THAT(gradcheck([](const Tensor& x) { return x.detach() * 2; }, {randn({2}, leaf(kFloat64))}), Not(Passes()));
  EXPECT_THAT(gradcheck([](const Tensor& x) { return sqrt(x); }, {tensor({-1, 1}, leaf(kFloat64))}), Not(Passes()));
}

TEST_P(Gradcheck, RefusesToCheckNothing) {
  const auto twice = [](const Tensor& x) { return x * 2; };
  EXPECT_REFUSED(gradcheck(twice, {randn({2}, on(kFloat64))}), "gradcheck", "no input");
  EXPECT_REFUSED(gradcheck(twice, {randn({2}, leaf())}), "gradcheck", "float32");
  EXPECT_REFUSED(gradcheck([](const Tensor& x) { return x > 0; }, {randn({2}, leaf(kFloat64))}), "gradcheck",
                 "no output");
}

TEST_P(Gradcheck, RefusesOutputsThatChangeShape) {
  const Tensor x = tensor({0, 1}, leaf(kFloat64));
  const auto positive = [](const Tensors& v) { return Tensors{v[0].index({v[0] > 0})}; };
  const auto pieces = [](const Tensors& v) { return unbind(v[0].index({v[0] >= 0}), 0); };
  EXPECT_REFUSED(gradcheck(positive, {x}), "gradcheck", "shapes of the outputs change");
  EXPECT_REFUSED(gradcheck(pieces, {x}), "gradcheck", "shapes of the outputs change");
}

}  // namespace
}  // namespace weft::testing
