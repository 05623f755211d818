#include "weft/interop/eigen.h"

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

TEST(FromEigen, SharesMatricesBlocksAndVectors) {
  Eigen::MatrixXd m{{1, 2, 3}, {4, 5, 6}};
  EXPECT_THAT(from_eigen(m), Holds({{1, 2, 3}, {4, 5, 6}}));
  EXPECT_THAT(from_eigen(m.transpose()), Holds({{1, 4}, {2, 5}, {3, 6}}));
  EXPECT_THAT(from_eigen(m.row(1)), Holds({4, 5, 6}));
  from_eigen(m.rightCols(2)).mul_(10);
  EXPECT_EQ(m(1, 2), 60);
  EXPECT_EQ(m(1, 0), 4);
  EXPECT_REFUSED(from_eigen(std::as_const(m)).zero_(), "fill_", "read-only");
  EXPECT_TRUE(is_read_only(from_eigen(Eigen::Map<const Eigen::VectorXd>(m.data(), 6))));
}

TEST(FromEigen, KeepsATemporary) {
  const Tensor x = from_eigen(Eigen::Vector3f(1, 2, 3)), y = from_eigen(Eigen::Vector3f(4, 5, 6));
  EXPECT_THAT(x.add_(y), Holds({5, 7, 9}));
}

TEST(ToEigen, SharesAnyViewAndKeepsItsMemory) {
  const Tensor x = arange(6).view({2, 3}).to(kFloat64);
  EXPECT_EQ(to_eigen<const double>(x.t()), Eigen::MatrixXd({{0, 3}, {1, 4}, {2, 5}}));
  EXPECT_EQ(to_eigen<const double>(x[1].expand({2, 3})).sum(), 24);
  to_eigen<double>(x.select(1, 0)) = Eigen::Vector2d(7, 8);
  to_eigen<double>(x.select(1, 1)) = to_eigen<double>(x.select(1, 2));
  EXPECT_THAT(x, Holds({{7, 2, 2}, {8, 5, 5}}));

  const auto kept = to_eigen<float>(ones({256, 256}));
  const Tensor usurper = zeros({256, 256});
  EXPECT_EQ(kept.sum(), 65536);
}

TEST(ToEigen, RefusesWhatItCannotMap) {
  const float value = 1;
  EXPECT_REFUSED(to_eigen<double>(ones({2})), "to_eigen", "float32");
  EXPECT_REFUSED(to_eigen<float>(ones({2, 2, 2})), "to_eigen", "dimensions");
  EXPECT_REFUSED(to_eigen<float>(from_blob(&value, {1})), "to_eigen", "read-only");
}

}  // namespace
}  // namespace weft::testing
