// Seeded sizes and layouts that reach every way of tiling a program, on both devices.

#include <random>
#include <ranges>

#include "weft/tests/oracles.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

class Generated : public FreshTest, public ::testing::WithParamInterface<std::tuple<Device, int>> {
 protected:
  void SetUp() override {
    if (std::get<Device>(GetParam()).is_cuda()) {
      WEFT_NEEDS_GPU()
    }
  }

  int64_t pick(List<int64_t> choices) { return choices[engine_() % choices.size()]; }

  Shape random_sizes() {
    Shape sizes;
    for (int64_t rank = pick({1, 2, 2, 3, 4}); rank > 0; --rank) {
      const int64_t size = pick({1, 2, 3, 8, 13, 32, 64, 100, 257, 1024, 3000, 40000});
      sizes.push_back(sizes.product() * size <= 200'000 ? size : 2);
    }
    std::ranges::shuffle(sizes, engine_);
    return sizes;
  }

  Tensor random_tensor(const Shape& sizes, DType dtype) {
    std::uniform_real_distribution<double> value(-2, 2);
    const Array array(sizes, [&](const Shape&) { return value(engine_); });
    return array.to_tensor(dtype, std::get<Device>(GetParam()),
                           static_cast<Arrangement>(pick({0, 0, 0, 1, 2, 3, 4, 5})));
  }

  std::mt19937 engine_{static_cast<unsigned>(std::get<int>(GetParam()))};
  const DType dtype_ = static_cast<DType>(pick({5, 6, 6, 7}));
  const double tolerance_ = dtype_ == kBFloat16 ? 8e-3 : dtype_ == kFloat32 ? 5e-6 : 1e-12;
};

INSTANTIATE_TEST_SUITE_P(, Generated, ::testing::Combine(::testing::Values(kCpu, kCuda), ::testing::Range(0, 60)),
                         [](const auto& info) {
                           return concat(std::get<Device>(info.param).is_cpu() ? "cpu" : "cuda",
                                         std::get<int>(info.param));
                         });

TEST_P(Generated, Pointwise) {
  const Shape sizes = random_sizes();
  const Tensors x = {random_tensor(sizes, dtype_), random_tensor(sizes, dtype_),
                     random_tensor(reduced_sizes(sizes, engine_(), true), dtype_)};
  const Arrays expected =
      elementwise([](const Values& v) { return v[0] + v[2] * (v[1] - v[0]); })({x.begin(), x.end()});
  EXPECT_THAT(lerp(x[0], x[1], x[2]), IsNear(expected[0], tolerance_))
      << sizes << x[0].strides() << x[1].strides() << x[2].strides();
  const Arrays chosen =
      elementwise([](const Values& v) { return v[0].real() > 0 ? v[1] : v[2]; })({x.begin(), x.end()});
  EXPECT_THAT(where(x[0] > 0, x[1], x[2]), IsNear(chosen[0], 0));
}

WEFT_DEVICE_SUITE(Tiles);

TEST_P(Tiles, AColumnIsRightBesideATransposedInputOfAnyWidth) {
  for (const int64_t width : {66, 130, 258, 600}) {
    const Tensor mask = rand({40, width}, on()) < 0.5, x = randn({width, 40}, on()).t(), column = randn({40, 1}, on());
    EXPECT_THAT(where(mask, x, column), IsNear(where(mask, x.contiguous(), column), 0)) << width;
  }
}

// The CPU's tiles then span two reduced dimensions.
TEST_P(Tiles, ReductionsOverShortRowsWithGapsGiveWhatDenseOnesDo) {
  const auto formula = [](const Tensor& x, const Tensor& row, const Tensor& column) {
    const Tensor mixed = x * row - column, largest = mixed.amax({1, 2}, true);
    return Tensors{x.sum(), x.argmax(), largest, (mixed - largest).sum({1, 2}), mixed - x.amin({1, 2}, true)};
  };
  for (const Shape& sizes : {Shape{1, 48, 48}, {1, 20'001, 3}, {2, 3'001, 7}, {3, 5, 2}, {1, 91, 300}}) {
    const Tensor row = whole_numbers({sizes[2]}), column = whole_numbers({sizes[1], 1});
    for (const Tensor& x :
         {whole_numbers(sizes.with(2, sizes[2] + 1)).slice(2, 1), whole_numbers({sizes[0], sizes[2], sizes[1]}).mT()}) {
      const Tensors eager = formula(x, row, column), compiled = compile(formula)(x, row, column);
      for (const auto& [i, expected] : std::views::enumerate(formula(x.contiguous(), row, column))) {
        EXPECT_TRUE(equal(eager[i], expected)) << "output " << i << " of " << sizes << x.strides();
        EXPECT_TRUE(equal(compiled[i], expected)) << "output " << i << " of " << sizes << x.strides();
      }
    }
  }
}

TEST_P(Tiles, RowsOfATransposedInputAreNormalizedAtAnyLength) {
  const auto normalized = [](const Tensor& x, const Tensor& weight, const Tensor& column) {
    return nn::layer_norm(where(x > 0, x, column), weight.sizes(), weight, weight);
  };
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const int64_t width : {130, 600, 2'049, 8'192, 8'193, 9'001}) {
      SCOPED_TRACE(concat(dtype, ' ', width));
      const Tensor x = randn({width, 37}, on(dtype)).t(), weight = randn({width}, on(dtype)),
                   column = randn({37, 1}, on(dtype));
      EXPECT_THAT(nn::layer_norm(x, {width}, weight, weight),
                  IsNear(nn::layer_norm(x.contiguous(), {width}, weight, weight), 1e-5));
      EXPECT_THAT(compile(normalized)(x, weight, column), IsNear(normalized(x.contiguous(), weight, column), 1e-5));
    }
  }
}

// The CPU takes a large tensor's tiles in strips, and a small one's whole.
TEST_P(Tiles, ALargeTensorGivesWhatItsPartsDo) {
  const auto formula = [](const Tensor& x, const Tensor& y, const Tensor& row, const Tensor& column) {
    const Tensor mixed = lerp(x, y, 0.25) * row - column, is_above = mixed > y;
    const Tensor wide = where(is_above, mixed.to(kFloat64), column.to(kFloat64)) * 3;
    return Tensors{mixed, is_above, (wide + 1).to(kInt64), (wide - x).to(kBFloat16), clamp(x, -1, 1) * column + 2};
  };
  for (const auto& [rows, cols] : {std::pair{30'001, 9}, {1'351, 200}, {393, 700}, {53, 5'003}}) {
    const Tensor x = whole_numbers({rows, cols}), row = whole_numbers({cols}), column = whole_numbers({rows, 1});
    for (const Tensor& y : {whole_numbers({rows, cols}), whole_numbers({cols, rows}).t()}) {
      const Tensors eager = formula(x, y, row, column), compiled = compile(formula)(x, y, row, column);
      for (int64_t part = 0; part < 2; ++part) {
        const auto cut = [&](const Tensor& whole) { return chunk(whole, 2)[part]; };
        for (const auto& [i, expected] : std::views::enumerate(formula(cut(x), cut(y), row, cut(column)))) {
          EXPECT_TRUE((cut(eager[i]) == expected).all().item<bool>()) << "output " << i << " of " << y.strides();
          EXPECT_TRUE((cut(compiled[i]) == expected).all().item<bool>()) << "output " << i << " of " << y.strides();
        }
      }
    }
  }
}

TEST_P(Generated, Reductions) {
  const Tensor x = random_tensor(random_sizes(), dtype_);
  const Array values(x);
  Shape dims;
  for (int dim = 0; dim < x.dim(); ++dim) {
    if (pick({0, 1}) != 0) dims.push_back(dim);
  }
  SCOPED_TRACE(concat(x.sizes(), x.strides(), dims, dtype_));
  const DimMask mask = Dims(dims).mask("test", x.dim());
  EXPECT_THAT(x.mean(dims), IsNear(reduce(values, mask, false, average), tolerance_));
  EXPECT_THAT(logsumexp(x, dims), IsNear(reduce(values, mask, false, log_sum_exp), tolerance_));
  EXPECT_THAT(
      var(x, dims, {0}),
      IsNear(reduce(values, mask, false, [](const Values& v) { return scatter_of(v) / std::ssize(v); }), tolerance_));
}

TEST_P(Generated, AlongOneDimension) {
  const Tensor x = random_tensor(random_sizes(), dtype_);
  const Array values(x);
  const int dim = static_cast<int>(engine_() % x.dim());
  SCOPED_TRACE(concat(x.sizes(), x.strides(), dim, dtype_));
  const auto first_largest = [](const Values& v) {
    return std::ranges::max_element(v, {}, [](Complex z) { return z.real(); }) - v.begin();
  };
  EXPECT_THAT(x.argmax(dim), IsNear(reduce(values, 1U << dim, false, first_largest)));
  const auto shifted = [](Values line) {
    const double normalizer = log_sum_exp(line);
    for (Complex& value : line) value -= normalizer;
    return line;
  };
  EXPECT_THAT(log_softmax(x, dim), IsNear(map_lines(values, dim, shifted), tolerance_));
  const auto running = [](Values line) {
    for (size_t i = 1; i < line.size(); ++i) line[i] += line[i - 1];
    return line;
  };
  EXPECT_THAT(cumsum(x, dim), IsNear(map_lines(values, dim, running), tolerance_));
}

TEST_P(Generated, MatrixProducts) {
  const int64_t m = pick({1, 2, 17, 64, 200}), k = pick({1, 3, 8, 33}), n = pick({1, 5, 16, 40}), heads = pick({1, 3}),
                batch = pick({1, 2, 17});
  const Tensor a = random_tensor({batch, pick({1, heads}), m, k}, dtype_),
               b = random_tensor(pick({0, 1}) != 0 ? Shape{k, n} : Shape{heads, k, n}, dtype_);
  EXPECT_THAT(matmul(a, b), IsNear(matrix_product(Array(a), Array(b)), tolerance_))
      << a.sizes() << a.strides() << b.sizes() << b.strides();
}

}  // namespace
}  // namespace weft::testing
