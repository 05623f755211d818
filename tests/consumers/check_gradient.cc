// Weft's matchers, on the GoogleTest of the project that uses them.

#include "weft/gradcheck/matchers.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/random.h"

namespace weft {
namespace {

TEST(Host, ChecksAGradient) {
  const Tensor x = randn({3}, {.dtype = kFloat64, .requires_grad = true});
  EXPECT_THAT(gradcheck([](const Tensor& x) { return sin(x); }, {x}), testing::Passes());
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
