#pragma once

#include <gmock/gmock.h>

#include "weft/gradcheck/gradcheck.h"

namespace weft::testing {

// EXPECT_THAT(gradcheck(my_op, {x, w}), Passes());
MATCHER(Passes, negation ? "fails the gradient check" : "passes the gradient check") { return arg.passed; }

// EXPECT_THAT(gradcheck(relu, {zero}), FailsWith(Verdict::kKink)); it may also be given a part of the message.
inline ::testing::Matcher<const GradcheckResult&> FailsWith(Verdict verdict, const std::string& text = "") {
  using ::testing::Field;
  return ::testing::AllOf(::testing::Not(Passes()), Field("verdict", &GradcheckResult::verdict, verdict),
                          Field("message", &GradcheckResult::message, ::testing::HasSubstr(text)));
}

}  // namespace weft::testing
