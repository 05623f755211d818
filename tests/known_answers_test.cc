// Behaviours that define the project.

#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <ranges>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

class Known : public DeviceTest {
 protected:
  static constexpr double kExact = 1e-10;

  static Tensor f64(const TensorLiteral& values) { return tensor(values, on(kFloat64)); }
  static Tensor counting_image(int64_t side) {
    return arange(1, side * side + 1, 1, on(kFloat64)).view({1, 1, side, side});
  }
};
INSTANTIATE_TEST_SUITE_P(, Known, ::testing::Values(kCpu, kCuda),
                         [](const auto& info) { return info.param.is_cpu() ? "cpu" : "cuda"; });

TEST_P(Known, Add) { EXPECT_THAT(f64({1, 2, 3}) + f64({4, 5, 6}), Holds({5, 7, 9}, kExact)); }
TEST_P(Known, Sub) { EXPECT_THAT(f64({1, 2, 3}) - f64({6, 5, 4}), Holds({-5, -3, -1}, kExact)); }
TEST_P(Known, Mul) { EXPECT_THAT(f64({1, 2, 3}) * f64({4, 5, 6}), Holds({4, 10, 18}, kExact)); }
TEST_P(Known, Div) { EXPECT_THAT(f64({1, 2, 3}) / f64({4, 5, 6}), Holds({0.25, 0.4, 0.5}, kExact)); }
TEST_P(Known, Relu) { EXPECT_THAT(nn::relu(f64({-1, 0, 2, kNan})), Holds({0, 0, 2, kNan}, kExact)); }
TEST_P(Known, Sum) { EXPECT_THAT(f64({1, 2, 3, 4}).sum(), Holds(10, kExact)); }
TEST_P(Known, Mean) { EXPECT_THAT(f64({1, 2, 3, 4}).mean(), Holds(2.5, kExact)); }
TEST_P(Known, Sigmoid) { EXPECT_THAT(sigmoid(f64(0)), Holds(0.5, kExact)); }
TEST_P(Known, Digamma) {
  const Tensor x = f64({1, 0.5, -0.5, -2.25, 1e-3, 1e30, 0.0, -0.0, -3, kInf, -kInf, kNan});
  const Tensor expected = f64({-0.57721566490153286, -1.9635100260214235, 0.036489973978576521, 4.1585835646579723,
                               -1000.5755719318103, 69.077552789821371, -kInf, kInf, kNan, kInf, kNan, kNan});
  EXPECT_TRUE(allclose(digamma(x), expected, {.rtol = 1e-14, .atol = 1e-14, .equal_nan = true})) << digamma(x);
  EXPECT_TRUE(
      allclose(digamma(x.to(kFloat32)), expected.to(kFloat32), {.rtol = 1e-6, .atol = 1e-6, .equal_nan = true}));
}
TEST_P(Known, Softmax) { EXPECT_THAT(softmax(f64({{1, 2, 3}, {-1000, 0, 1000}}), 1).sum(1), Holds({1, 1}, kExact)); }
TEST_P(Known, Matmul) {
  EXPECT_THAT(matmul(f64({{1, 2}, {3, 4}}), f64({{5, 6}, {7, 8}})), Holds({{19, 22}, {43, 50}}, kExact));
}
TEST_P(Known, Conv) {
  EXPECT_THAT(nn::conv2d(counting_image(3), f64({{{{1, 0}, {0, 1}}}}))[0][0], Holds({{6, 8}, {12, 14}}, kExact));
}
TEST_P(Known, MaxPool) { EXPECT_THAT(nn::max_pool2d(counting_image(4), 2)[0][0], Holds({{6, 8}, {14, 16}}, kExact)); }
TEST_P(Known, AveragePool) { EXPECT_THAT(nn::avg_pool2d(counting_image(2), 2).squeeze(), Holds(2.5, kExact)); }
TEST_P(Known, MseLoss) { EXPECT_THAT(nn::mse_loss(f64({1, 2}), f64({2, 3})), Holds(1, kExact)); }
TEST_P(Known, L1Loss) { EXPECT_THAT(nn::l1_loss(f64({1, 3}), f64({2, 1})), Holds(1.5, kExact)); }
TEST_P(Known, SmoothL1Loss) { EXPECT_THAT(nn::smooth_l1_loss(f64({0.5}), f64({0})), Holds(0.125, kExact)); }
TEST_P(Known, Gelu) { EXPECT_THAT(nn::gelu(f64(1)), Holds(0.8413, 5e-5)); }
TEST_P(Known, LayerNorm) {
  EXPECT_THAT(nn::layer_norm(f64({{1, 2, 7}, {0, -5, 3}}), {3}).mean(1), Holds({0, 0}, kExact));
}
TEST_P(Known, BatchNorm) {
  EXPECT_THAT(nn::batch_norm(f64({{1, 2}, {0, -5}, {9, 4}}), {}, {}, {}, {}, {.training = true}).mean(0),
              Holds({0, 0}, kExact));
}

TEST_P(Known, Log1pAndExpm1KeepSmallInputs) {
  const Tensor x = pow(10, linspace(-7, -3, 200, on()));
  const std::vector<double> inputs = x.to_vector<double>(), logs = log1p(x).to_vector<double>(),
                            exps = expm1(x).to_vector<double>();
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_NEAR(logs[i] / std::log1p(inputs[i]), 1, 1e-6);
    EXPECT_NEAR(exps[i] / std::expm1(inputs[i]), 1, 1e-6);
  }
}

// In units of float32's last place. Where the right value is not a finite float32, only that one will do.
double last_places_off(float got, double wanted) {
  const auto rounded = static_cast<float>(wanted);
  if (!std::isfinite(rounded)) return got == rounded || (std::isnan(got) && std::isnan(rounded)) ? 0 : kInf;
  return std::abs(got - wanted) / std::ldexp(FLT_EPSILON, std::max(std::ilogb(wanted), FLT_MIN_EXP - 1));
}

TEST_P(Known, CommonFloat32FunctionsAreAccurateOverTheWholeRange) {
  std::vector<float> inputs = {-0.F, 1, FLT_TRUE_MIN, FLT_MIN, FLT_MAX, 88.72283F, 88.72284F, -103.9F, -104.1F};
  inputs.insert(inputs.end(), {INFINITY, -INFINITY});
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 20'011)
    inputs.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  const Tensor x = from_span(inputs, {std::ssize(inputs)}).to(device());
  using Case = std::tuple<const char*, Tensor, double (*)(double), double>;
  for (const auto& [name, result, oracle, limit] : {Case{"exp", exp(x), std::exp, 2},
                                                    {"log", log(x), std::log, 1},
                                                    {"log2", log2(x), std::log2, 1.5},
                                                    {"tanh", tanh(x), std::tanh, 3},
                                                    {"erf", erf(x), std::erf, 6}}) {
    for (const auto [input, got] : std::views::zip(inputs, result.to_vector<float>()))
      ASSERT_LE(last_places_off(got, oracle(input)), limit) << name << " of " << input << " gave " << got;
  }
  EXPECT_THAT(log2(tensor({0x1p-149, 0.5, 1.0, 0x1p127}, on())), Holds({-149, -1, 0, 127}));
}

TEST_P(Known, SignOfEitherZeroIsZero) {
  for (const double value : sign(f64({-0.0, 0.0})).to_vector<double>()) EXPECT_TRUE(value == 0 && !std::signbit(value));
  for (const DType dtype : {kFloat32, kFloat64})
    EXPECT_FALSE(std::signbit(abs(tensor(-0.0, on(dtype))).item<double>()));
}

TEST_P(Known, ComplexGradientsAreConjugates) {
  const Tensor z = tensor(Complex(3, 4), leaf(kComplex128));
  EXPECT_THAT(grad({abs(z)}, {z})[0], Holds(Complex(0.6, 0.8), kExact));
  EXPECT_THAT(grad({real(z * Complex(1, 2))}, {z})[0], Holds(Complex(1, -2), kExact));
}

TEST_P(Known, ComplexNumbersHaveNoOrder) {
  const Tensor z = ones({2}, on(kComplex64));
  EXPECT_REFUSED(z < z, "lt", "complex64");
  EXPECT_REFUSED(z <= z, "le", "complex64");
  EXPECT_REFUSED(z > 0, "gt", "complex64");
  EXPECT_REFUSED(real(z) >= z, "ge", "complex64");
  EXPECT_REFUSED(clamp(z, 0, 1), "clamp", "complex64");
  EXPECT_REFUSED(where(z, z, z), "where", "complex64");
}

TEST_P(Known, ConvertingToComplexKeepsValuesAndDevice) {
  const Tensor narrow = f64({1.5, -2}).to(kComplex64), wide = (narrow * Complex(0, 1)).to(kComplex128);
  EXPECT_THAT(narrow, Holds({1.5, -2}));
  EXPECT_THAT(wide, Holds({Complex(0, 1.5), Complex(0, -2)}));
  EXPECT_TRUE(narrow.device() == device() && wide.device() == device() && wide.dtype() == kComplex128);
}

TEST_P(Known, UndefinedTensorsAndAbsentDevicesNameTheOp) {
  const Tensor x = f64({{1}}), none;
  EXPECT_REFUSED(x + none, "add", "undefined");
  EXPECT_REFUSED(exp(none), "exp", "undefined");
  EXPECT_REFUSED(pow(none, 2), "pow", "undefined");
  EXPECT_REFUSED(where(none, x, x), "where", "undefined");
  EXPECT_REFUSED(none.sum(), "sum", "undefined");
  EXPECT_REFUSED(none.to(kComplex64), "to", "undefined");
  EXPECT_REFUSED(triu(none), "triu", "undefined");
  EXPECT_REFUSED(cat({x, none}), "cat", "undefined");
  EXPECT_REFUSED(matmul(x, none), "matmul", "undefined");
  EXPECT_REFUSED(x.to(Device::cuda(99)), "to", "cuda:99 does not exist");
  EXPECT_REFUSED(zeros({1}, {.device = Device::cuda(-1)}), "zeros", "does not exist");
  EXPECT_REFUSED(tensor({1}, {.device = Device::cuda(99)}), "tensor", "does not exist");
}

TEST_P(Known, ShapesThatDoNotBroadcastAreBothGiven) {
  EXPECT_REFUSED(ones({2, 3}, on()) * ones({4, 5}, on()), "mul", "(2, 3) and (4, 5)");
}

TEST_F(GpuTest, TrianglesAreByteIdenticalAndStayOnTheDevice) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const Shape& sizes : {Shape{5, 5}, Shape{3, 8}, Shape{70, 33}, Shape{2, 3, 16, 12}}) {
      const Tensor on_cpu = -nn::relu(randn(sizes, {dtype})), on_gpu = on_cpu.to(kCuda);  // Half are -0.
      for (const int64_t diagonal : {-1000, -2, 0, 1, 7, 1000}) {
        for (const auto op : {triu, tril}) {
          const TransferStats before = transfer_stats();
          const Tensor result = op(on_gpu, diagonal);
          EXPECT_TRUE(transfer_stats() == before && result.device() == kCuda);
          EXPECT_EQ(
              std::memcmp(result.cpu().data_ptr(), op(on_cpu, diagonal).data_ptr(), on_cpu.numel() * itemsize(dtype)),
              0)
              << sizes << diagonal;
        }
      }
    }
  }
}

}  // namespace
}  // namespace weft::testing
