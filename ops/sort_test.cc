#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Extremes);

TEST_P(Extremes, ErrorsNameTheOpThatWasCalled) {
  EXPECT_REFUSED(max(Tensor(), 0), "max", "undefined");
  EXPECT_REFUSED(max(ones({2}, on()), 5), "max", "dimension 5");
  EXPECT_REFUSED(min(ones({2, 0}, on()), 1), "min", "empty dimension");
  EXPECT_REFUSED(min(ones({2}, on(kComplex64)), 0), "min", "complex64");
}

}  // namespace
}  // namespace weft::testing
