#pragma once

// What a test usually needs.

// IWYU pragma: begin_exports
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "weft/gradcheck/matchers.h"
#include "weft/tests/devices.h"
#include "weft/tests/matchers.h"
#include "weft/weft.h"
// IWYU pragma: end_exports

namespace weft::testing {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using ::testing::ElementsAre, ::testing::HasSubstr, ::testing::Not;

}  // namespace weft::testing
