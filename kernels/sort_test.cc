#include "weft/kernels/sort.h"

#include <numeric>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Sort);

std::vector<int64_t> stable_order(const std::vector<double>& row, bool descending) {
  std::vector<int64_t> order(row.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return descending ? row[a] > row[b] : row[a] < row[b]; });
  return order;
}

TEST_P(Sort, IsStableAtLengthsAroundEverySwitchOfMethod) {
  for (const DType dtype : {kUInt8, kInt64, kBFloat16, kFloat32}) {
    for (const int64_t length : {1, 63, 64, 128, 129, 700, 4096, 4097, 20001}) {
      const Tensor x = (dtype == kUInt8 ? rand({2, length}, on()) * 200 : randn({2, length}, on()) * 300).to(dtype);
      const bool descending = length % 2 == 0;
      const auto [values, indices] = sort(x, 1, descending);
      EXPECT_EQ(indices[1].to_vector<int64_t>(), stable_order(x[1].to_vector<double>(), descending)) << dtype << length;
      EXPECT_TRUE(equal(values, gather(x, 1, indices))) << dtype << length;
      for (const int64_t k : {int64_t{1}, std::min<int64_t>(length, 9), length / 4}) {
        const auto [top, places] = topk(x, k, 1, descending);
        EXPECT_TRUE(equal(places, indices.narrow(1, 0, k)) && equal(top, values.narrow(1, 0, k)))
            << dtype << length << " k " << k;
      }
    }
  }
}

TEST_P(Sort, OrdersLongKeysThatShareTheirHighBits) {
  for (const int64_t length : {3000, 40'000}) {
    // Runs of about 4, and of about 100.
    for (const int64_t run : {4, 100}) {
      const Tensor high = randint(-length / run / 2, length / run / 2, {length}, on(kInt64));
      const Tensor keys = high * (int64_t{1} << 36) + randint(0, 300, {length}, on(kInt64));
      const std::vector<int64_t> expected = stable_order(keys.to_vector<double>(), false);
      EXPECT_EQ(kernels::argsort_random(keys).to_vector<int64_t>(), expected);
      EXPECT_EQ(argsort(keys).to_vector<int64_t>(), expected);
    }
  }
}

TEST_P(Sort, PutsNanLastAndTreatsZerosAsEqual) {
  for (const DType dtype : {kFloat16, kFloat32, kFloat64}) {
    const Tensor x = tensor({-kNan, 0.0, kInf, -0.0, -kInf, kNan, 0.0}, on(dtype));
    EXPECT_THAT(argsort(x), Holds({4, 1, 3, 6, 2, 0, 5}));
    EXPECT_THAT(argsort(x, 0, true), Holds({0, 5, 2, 1, 3, 6, 4}));
  }
  EXPECT_REFUSED(topk(ones({3}, on()), 4), "topk", "cannot take 4");
}

}  // namespace
}  // namespace weft::testing
