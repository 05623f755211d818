#pragma once

// What a test usually needs.

// IWYU pragma: begin_exports
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "weft/core/launch_watcher.h"
#include "weft/gradcheck/matchers.h"
#include "weft/tests/devices.h"
#include "weft/tests/matchers.h"
#include "weft/weft.h"
// IWYU pragma: end_exports

// A TEST_P of a WEFT_DEVICE_SUITE whose body runs in_both_modes().
#define WEFT_TEST_BOTH_MODES(Suite, Name)                                    \
  struct Suite##Name : ::weft::testing::DeviceTest {                         \
    static void body();                                                      \
  };                                                                         \
  TEST_P(Suite, Name) { ::weft::testing::in_both_modes(Suite##Name::body); } \
  void Suite##Name::body()

namespace weft::testing {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Runs `body` as it is, then compiled, and then again, when a GPU replays its plans as graphs.
inline void in_both_modes(const std::function<void()>& body) {
  body();
  SCOPED_TRACE("compiled");
  const auto compiled = compile(body, {.poison_temporaries = true});
  compiled();
  compiled();
}

using ::testing::ElementsAre, ::testing::HasSubstr, ::testing::Not;

}  // namespace weft::testing
