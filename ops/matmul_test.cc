#include <ranges>

#include "weft/core/instruction.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Products);

std::vector<std::string_view> launches_of(const std::function<void()>& action) {
  const LaunchLog log;
  action();
  std::vector<std::string_view> names;
  for (const LaunchLog::Entry& entry : log.entries()) names.push_back(entry.primitive);
  return names;
}

// Large enough for the CPU to pack b. Whole numbers keep every sum exact.
TEST_P(Products, LargeOnesAreExactWhateverTheLayout) {
  const Tensor b = whole_numbers({1'031, 1'040}).narrow(1, 3, 1'021), bias = whole_numbers({1'021});
  for (const Tensor& a : {whole_numbers({515, 1'031}), whole_numbers({1'031, 515}).t()}) {
    const Tensor expected = matmul(a.to(kFloat64), b.to(kFloat64));
    EXPECT_TRUE((matmul(a, b) == expected).all().item<bool>());
    EXPECT_TRUE((linear(a, b.t(), bias) == expected + bias).all().item<bool>());
  }
}

// These go to another of oneDNN's functions on the CPU.
TEST_P(Products, SmallOnesAndThoseByAVectorAreExactWhateverTheLayout) {
  const auto layouts = [](int64_t batch, int64_t rows, int64_t cols) {
    return Tensors{whole_numbers({batch, rows, cols + 3}).slice(2, 3), whole_numbers({batch, cols, rows}).mT(),
                   whole_numbers({rows, cols}).expand({batch, rows, cols})};
  };
  for (const auto [batch, m, k, n] : {std::array{1, 7, 33, 5}, {3, 20, 9, 17}, {1, 701, 403, 1}, {1, 1, 403, 701}}) {
    const Tensor bias = layouts(1, 1, n)[0].flatten();
    for (const auto& [a, b] : std::views::cartesian_product(layouts(batch, m, k), layouts(batch, k, n))) {
      const Tensor wide = a.to(kFloat64);
      EXPECT_TRUE((matmul(a, b) == matmul(wide, b.to(kFloat64))).all().item<bool>()) << a.strides() << b.strides();
      EXPECT_TRUE((linear(a, b[0].t(), bias) == matmul(wide, b[0].to(kFloat64)) + bias).all().item<bool>())
          << a.strides() << b.strides();
    }
  }
}

TEST_P(Products, ReadBroadcastAndTransposedOperandsInPlace) {
  const Tensor batch = randn({6, 8, 16}, on()), matrix = randn({16, 8}, on()),
               heads = randn({2, 8, 3, 16}, on()).transpose(1, 2);
  for (const auto& [a, b] : {std::pair{batch, matrix},
                             {batch, batch.mT()},
                             {matrix, batch},
                             {batch.mT(), matrix.t()},
                             {matrix.expand({6, 16, 8}), batch}}) {
    EXPECT_THAT(launches_of([&] { matmul(a, b); }), ElementsAre("matmul"));
  }
  EXPECT_THAT(launches_of([&] { matmul(heads, heads.mT()); }), ElementsAre("matmul", "matmul"));
  EXPECT_THAT(matmul(batch, batch.mT())[4], IsNear(matmul(batch[4], batch[4].t()), 1e-6));
  EXPECT_REFUSED(matmul(batch, batch), "matmul", "(6, 8, 16) and (6, 8, 16)");
  EXPECT_REFUSED(matmul(batch, batch.mT()[Slice(2)]), "matmul", "(6, 8, 16) and (4, 16, 8)");
}

TEST_P(Products, ALinearLayersGradientsNeedNoCopies) {
  const Tensor x = randn({4, 8}, leaf()), weight = randn({6, 8}, leaf()), bias = randn({6}, leaf()),
               seed = ones({4, 6}, on());
  EXPECT_THAT(launches_of([&] { linear(x, weight, bias).backward(seed); }),
              ElementsAre("matmul", "matmul", "matmul", "sum_to"));
}

TEST_P(Products, Einsum) {
  const Tensor a = tensor({{1, 2}, {3, 4}}, on()), v = tensor({1, 10}, on());
  EXPECT_THAT(einsum("ii", {a}), Holds(5));
  EXPECT_THAT(einsum("ii->i", {a}), Holds({1, 4}));
  EXPECT_THAT(einsum("ji", {a}), Holds({{1, 3}, {2, 4}}));
  EXPECT_THAT(einsum("i, j", {v, v}), Holds({{1, 10}, {10, 100}}));
  EXPECT_THAT(einsum("...j,j", {a, v}), Holds({21, 43}));
  EXPECT_THAT(einsum("ij,ij->j", {a, v.view({2, 1})}), Holds({31, 42}));
  EXPECT_THAT(einsum("i,ij,j->", {v, a, v}), Holds(451));
  EXPECT_THAT(einsum(",i...->...", {v[1], a}), Holds({40, 60}));
  EXPECT_REFUSED(einsum("ij,j", {a}), "einsum", "1 operands");
  EXPECT_REFUSED(einsum("ijk", {a}), "einsum", "(2, 2)");
  EXPECT_REFUSED(einsum("i1", {a}), "einsum", "letters");
  EXPECT_REFUSED(einsum("ij->k", {a}), "einsum", "subscript k");
  EXPECT_REFUSED(einsum("ij,j", {a, ones({3}, on())}), "einsum", "disagree on subscript j");
}

TEST_P(Products, EinsumUpToTheLimitsOfATensor) {
  const Tensor deepest = full(Shape::filled(kMaxRank, 1).with(0, 2), 3, on()), v = ones({2}, on());
  EXPECT_THAT(einsum("...,...", {deepest, deepest}), IsNear(deepest * 3));
  EXPECT_THAT(einsum("i...,i...->...", {deepest, deepest}), IsNear(deepest[0] * 6));
  EXPECT_REFUSED(einsum("...,i", {deepest, v}), "einsum", "the result would have 17 dimensions");
  EXPECT_REFUSED(einsum("...,i,i->...", {deepest, v, v}), "einsum", "two operands would have 17 dimensions");
  const Tensor long_row = v[0].expand({1 << 25});
  EXPECT_REFUSED(einsum("i,j", {long_row, long_row}), "einsum", "2^48");
}

TEST_F(GpuTest, DevicesAgreeOnWideIntegerProducts) {
  const Tensor a = randint(0, 1001, {3, 512, 512}, {kFloat32}), b = randint(0, 1001, {3, 512, 512}, {kFloat32});
  for (const Tensor& right : {b, b[0], b.mT()}) {
    EXPECT_TRUE(allclose(matmul(a.to(kCuda), right.to(kCuda)).cpu(), matmul(a, right), {.rtol = 1e-5, .atol = 1e-3}));
  }
}

// Small integers make every sum exact, so a split product must equal the whole one.
void expect_shared_evenly(Device home, const std::vector<Device>& devices) {
  const std::pair<Shape, Shape> cases[] = {{{2, 512, 512}, {512, 512}},    {{2, 512, 512}, {2, 512, 512}},
                                           {{6, 512, 512}, {512, 512}},    {{6, 512, 512}, {6, 512, 512}},
                                           {{1, 768, 768}, {1, 768, 768}}, {{1536, 512}, {512, 512}},
                                           {{2, 256, 1024}, {1024, 256}}};
  for (const auto& [left, right] : cases) {
    const Tensor a = randint(-9, 10, left, {kFloat32, home}), b = randint(-9, 10, right, {kFloat32, home});
    const LaunchLog log;
    const Tensor product = matmul_across(a, b, devices, {1, 2});
    std::vector<Device> workers;
    for (const LaunchLog::Entry& entry : log.entries()) {
      if (entry.primitive == "matmul") workers.push_back(entry.device);
    }
    EXPECT_THAT(workers, ::testing::UnorderedElementsAreArray(devices)) << left;
    EXPECT_EQ(product.device(), home);
    EXPECT_TRUE(equal(product, matmul(a, b))) << left;
  }
}

TEST_P(Products, SplitOverOneDeviceNamedTwice) { expect_shared_evenly(device(), {device(), device()}); }

TEST_F(GpuTest, ProductsSplitOverTheCpuAndAGpu) {
  expect_shared_evenly(kCpu, {kCpu, kCuda});
  expect_shared_evenly(kCuda, {kCpu, kCuda});
}

TEST_P(Products, DefaultSharesKeepASmallProductAtHome) {
  const Tensor small = randn({64, 64}, on()), large = randn({4, 512, 512}, on());
  EXPECT_THAT(matmul_shares(small, small, {kCpu, device()}), device().is_cpu() ? ElementsAre(1, 0) : ElementsAre(0, 1));
  const std::vector<double> shares = matmul_shares(large, large, {kCpu, device()});
  EXPECT_NEAR(shares[0] + shares[1], 1, 1e-12);
  EXPECT_THAT(matmul_across(large, large, {kCpu, device()}), IsNear(matmul(large, large), 1e-5));
}

TEST(Shares, SpeedsAreMeasuredByRealProductsInsideCompile) {
  // No other test measures this dtype, so its speed is not known yet.
  const Tensor large = empty({512, 512}, {kComplex64});
  const LaunchLog log;
  compile([&] { matmul_shares(large, large, {kCpu, kCpu}); })();
  EXPECT_GT(std::ranges::count(log.entries(), "matmul", &LaunchLog::Entry::primitive), 0);
}

TEST_P(Products, SplitProductsHaveGradientsAndCheckTheirShares) {
  const Tensor a = randn({3, 2}, leaf(kFloat64)), b = randn({2, 2}, leaf(kFloat64));
  EXPECT_THAT(
      gradcheck([](const Tensor& x, const Tensor& y) { return matmul_across(x, y, {kCpu, x.device()}, {1e-9, 1}); },
                {a, b}),
      Passes());
  EXPECT_REFUSED(matmul_across(a, b, {kCpu, kCpu}, {1}), "matmul_across", "share per device");
  EXPECT_REFUSED(matmul_across(a, b, {Device::cuda(99)}), "matmul_across", "does not exist");
}

TEST_P(Products, AllFollowAutocast) {
  const Tensor weight = tensor({{1, 2}, {3, 4}}, leaf());
  const Autocast mixed(kBFloat16);
  const Tensor hidden = matmul(eye(2, on()), weight);
  for (const Tensor& product :
       {einsum("ij,jk", {hidden, weight}), matmul_across(hidden, weight, {device(), device()}, {1, 1})}) {
    EXPECT_EQ(product.dtype(), kBFloat16);
    EXPECT_THAT(product, Holds({{7, 10}, {15, 22}}));
  }
  EXPECT_REFUSED(einsum("ij,jk", {hidden, weight.to(kFloat64)}), "einsum", "different dtypes");
  EXPECT_REFUSED(einsum("ij,jk", {hidden > 0, hidden > 0}), "einsum", "bool");
  EXPECT_REFUSED(matmul_across(hidden > 0, hidden > 0, {device()}), "matmul_across", "bool");
}

}  // namespace
}  // namespace weft::testing
