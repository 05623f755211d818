#pragma once

#include <gmock/gmock.h>

#include "weft/gradcheck/gradcheck.h"

namespace weft::testing {

// EXPECT_THAT(gradcheck(my_op, {x, w}), Passes());
MATCHER(Passes, negation ? "fails the gradient check" : "passes the gradient check") { return arg.passed; }

}  // namespace weft::testing
