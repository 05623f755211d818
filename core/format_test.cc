#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

TEST(Format, PrintsAsStreamsDo) {
  EXPECT_EQ(std::format("{} {} {} {}", Shape{2, 3}, kBFloat16, Device::cuda(1), Scalar(7)), "(2, 3) bfloat16 cuda:1 7");
  const Tensor x = tensor({1.5, 2.5});
  EXPECT_EQ(std::format("{}", x), concat(x));
  EXPECT_EQ(std::format("{}", Tensors{x, x}), concat('[', x, ", ", x, ']'));
  nn::Sequential model{nn::Linear(2, 3)};
  EXPECT_THAT(std::format("{}", model), HasSubstr("Linear"));
}

TEST(Format, RefusesOptions) {
  const Tensor x = tensor({1.5});
  EXPECT_THROW(std::ignore = std::vformat("{:.2}", std::make_format_args(x)), std::format_error);
}

}  // namespace
}  // namespace weft::testing
