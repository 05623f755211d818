#pragma once

#include <gmock/gmock.h>

#include <functional>

#include "weft/core/tensor.h"
#include "weft/ops/creation.h"
#include "weft/tests/array.h"

// Expects a weft::Error from `op` whose message contains `text`.
#define EXPECT_REFUSED(statement, op, text) EXPECT_TRUE(::weft::testing::is_refused([&] { statement; }, op, text))

namespace weft::testing {

// Matches a tensor of the same shape and values, on any device and of any dtype. See difference() for the tolerance.
::testing::Matcher<const Tensor&> IsNear(const Array& expected, double tolerance = 0);
::testing::Matcher<const Tensor&> IsNear(const Tensor& expected, double tolerance = 0);
::testing::Matcher<const Tensor&> Holds(const TensorLiteral& expected, double tolerance = 0);

::testing::AssertionResult is_refused(const std::function<void()>& action, std::string_view op, std::string_view text);

// The back end of the last launch of `primitive` that `action` makes, or "none".
std::string backend_of(std::string_view primitive, const std::function<void()>& action);

}  // namespace weft::testing
