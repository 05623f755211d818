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

// A TEST_P of a WEFT_DEVICE_SUITE whose body runs twice: as it is, and inside compile().
#define WEFT_TEST_BOTH_MODES(Suite, Name)                                \
  struct Suite##Name : ::weft::testing::DeviceTest {                     \
    static void body();                                                  \
  };                                                                     \
  TEST_P(Suite, Name) {                                                  \
    Suite##Name::body();                                                 \
    SCOPED_TRACE("compiled");                                            \
    ::weft::compile(&Suite##Name::body, {.poison_temporaries = true})(); \
  }                                                                      \
  void Suite##Name::body()

namespace weft::testing {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using ::testing::ElementsAre, ::testing::HasSubstr, ::testing::Not;

}  // namespace weft::testing
