#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Subscripts);

TEST_P(Subscripts, TakeSeveralEntriesAndWriteThrough) {
  const Tensor x = arange(6, on()).view({2, 3});
  EXPECT_THAT((x[1, -1]), Holds(5));
  EXPECT_THAT((x[kEllipsis, kNewAxis, size_t{1}]), Holds({{1}, {4}}));
  x[Slice(), Slice(1)] *= 10;
  EXPECT_THAT(x, Holds({{0, 10, 20}, {3, 40, 50}}));
  EXPECT_REFUSED((x[0, 0, 0]), "index", "too many");
}

TEST_P(Subscripts, BasicOnesAreViews) {
  const Tensor x = arange(24, on()).view({2, 3, 4});
  const Tensor part = x.index({-1, kNewAxis, kEllipsis, Slice(1, 100, 2)});
  EXPECT_THAT(part, Holds({{{13, 15}, {17, 19}, {21, 23}}}));
  part.zero_();
  EXPECT_THAT(x[1][0], Holds({12, 0, 14, 0}));
  EXPECT_EQ(x[Slice(5, 2)].sizes(), Shape({0, 3, 4}));
  EXPECT_REFUSED(x.index({0, 0, 0, 0}), "index", "too many");
  EXPECT_REFUSED(x[2], "select", "index 2 is out of range");
}

TEST_P(Subscripts, MasksReadAndWrite) {
  const Tensor x = tensor({{1, -2, 3}, {-4, 5, -6}}, leaf()), y = x.detach().clone();
  EXPECT_THAT(x.index({x > 0}), Holds({1, 3, 5}));
  EXPECT_THAT(x.index({Slice(), x[0] > 0}), Holds({{1, 3}, {-4, -6}}));
  EXPECT_EQ(x.index({x > 9}).sizes(), Shape({0}));
  EXPECT_EQ(x.index({x.sum() < 0}).sizes(), Shape({1, 2, 3}));
  EXPECT_THAT(masked_select(x, x[1] > 0), Holds({-2, 5}));
  EXPECT_THAT(nonzero(x < 0), Holds({{0, 1}, {1, 0}, {1, 2}}));
  EXPECT_THAT(grad({x.index({x > 0}).sum()}, {x})[0], Holds({{1, 0, 1}, {0, 1, 0}}));
  EXPECT_THAT(y.index_put_({y < 0}, tensor({7, 8, 9}, on())), Holds({{1, 7, 3}, {8, 5, 9}}));
  EXPECT_REFUSED(x.index({x[0] > 0}), "index", "mask of shape (3)");
  const TransferStats before = transfer_stats();
  y.index_put_({y.sum(1) > 20}, 0);
  EXPECT_EQ(transfer_stats(), before);
  EXPECT_THAT(y, Holds({{1, 7, 3}, {0, 0, 0}}));
}

TEST_P(Subscripts, NonzeroListsEveryPlaceOfALargeMask) {
  for (const Shape& sizes : {Shape{1024}, Shape{5'000'001}, Shape{3, 1, 2500}, Shape{7000, 3}}) {
    for (const double density : {0.001, 0.5, 1.0}) {
      const Tensor mask = rand(sizes, on()) < density;
      const std::vector<bool> is_true = mask.to_vector<bool>();
      std::vector<int64_t> expected;
      for (int64_t place = 0; place < mask.numel(); ++place) {
        for (int dim = 0; is_true[place] && dim < mask.dim(); ++dim)
          expected.push_back(place / mask.strides()[dim] % sizes[dim]);
      }
      EXPECT_TRUE(nonzero(mask).to_vector<int64_t>() == expected) << sizes << density;
    }
  }
  EXPECT_EQ(nonzero(ones({}, on())).sizes(), Shape({1, 0}));
  EXPECT_EQ(nonzero(ones({2, 0}, on())).sizes(), Shape({0, 2}));
}

TEST_P(Subscripts, AWriteMayReadItsOwnTarget) {
  const Tensor x = arange(4, on(kInt64));
  EXPECT_THAT(x.index_put_({3 - x}, x), Holds({3, 2, 1, 0}));
}

// The CPU's threads share these by columns.
TEST_P(Subscripts, WideRowsAreAddedWhole) {
  const Tensor rows = randint(0, 7, {40}, on(kInt64));
  for (const int64_t width : {1'023, 1'025, 9'001}) {
    const Tensor x = whole_numbers({7, width});
    for (const Tensor& values : {whole_numbers({40, width}), whole_numbers({width, 40}).t()})
      EXPECT_THAT(index_add(x, 0, rows, values), IsNear(x + matmul(one_hot(rows, 7).to(kFloat32).t(), values)));
  }
}

TEST_P(Subscripts, ABadIndexIsAnErrorAndNotTheEnd) {
  const Tensor x = ones({3, 2}, on()), bad = tensor({0, 3}, on(kInt64));
  EXPECT_REFUSED(index_select(x, 0, bad).cpu(), "index_select", "index 3 is out of range for size 3");
  EXPECT_REFUSED(gather(x, 1, -bad.view({1, 2})).cpu(), "gather", "index -3 is out of range for size 2");
  EXPECT_REFUSED(x.index({bad - 4}).cpu(), "index", "index -4");
  EXPECT_REFUSED(index_select(zeros({0, 2}, on()), 0, bad).cpu(), "index_select", "size 0");
  EXPECT_REFUSED(one_hot(bad, 3).cpu(), "one_hot", "index 3");
  EXPECT_REFUSED((bad % bad).cpu(), "remainder", "division by 0");
  EXPECT_REFUSED(x.index_put_({bad}, 5).cpu(), "index_put_", "index 3");
  // The CPU writes nothing, and a GPU skips just the bad element.
  EXPECT_THAT(x.sum(), Holds(device().is_cpu() ? 6 : 14));
  EXPECT_THAT(one_hot(bad, 4), Holds({{1, 0, 0, 0}, {0, 0, 0, 1}}));
}

TEST_P(Subscripts, ManyAdditionsToOnePlaceAreAccurateAndCanRepeatExactly) {
  const Tensor rows = zeros({3000}, on(kInt64)), values = randn({3000, 40}, on());
  EXPECT_THAT(index_add(zeros({1}, on(kBFloat16)), 0, rows[Slice(0, 1000)], ones({1000}, on(kBFloat16))),
              Holds({1000}));
  set_deterministic(true);
  const Tensor sums = index_add(zeros({2, 40}, on()), 0, rows, values);
  EXPECT_THAT(sums, IsNear(index_add(zeros({2, 40}), 0, rows.cpu(), values.cpu())));
  EXPECT_THAT(sums[0], IsNear(values.sum(0), 1e-5));
}

TEST_P(Subscripts, AZeroDimensionalIndexActsAsAnInteger) {
  const Tensor x = arange(24, on()).view({2, 3, 4}), one = tensor(1, on(kInt64)), some = tensor({3, 0}, on(kInt64));
  EXPECT_THAT(x.index({one, Slice(), some}), Holds({{15, 12}, {19, 16}, {23, 20}}));
  EXPECT_THAT(x.index({one, Slice(), one}), Holds({13, 17, 21}));
  EXPECT_THAT(x.index({kNewAxis, some / 3 > 0, Slice(), one}), Holds({{{1, 5, 9}}}));
  x.index_put_({one, Slice(), some}, tensor({-1, -2}, on()));
  EXPECT_THAT(x[1][2], Holds({-2, 21, 22, -1}));
}

TEST_P(Subscripts, AnEmptyIndexMayHaveAnyDtype) {
  const Tensor x = ones({5}, leaf()), none = zeros({2, 0}, on(kUInt8));
  EXPECT_EQ(gather(x, 0, none).sizes(), Shape({2, 0}));
  EXPECT_THAT(grad({gather(x, 0, none).sum()}, {x})[0], Holds({0, 0, 0, 0, 0}));
  EXPECT_THAT(scatter_add(x, 0, none, x), IsNear(x));
  EXPECT_REFUSED(gather(x, 0, zeros({1}, on(kUInt8))), "gather", "uint8");
}

}  // namespace
}  // namespace weft::testing
