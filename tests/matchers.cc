#include "weft/tests/matchers.h"

#include "weft/core/error.h"
#include "weft/core/instruction.h"
#include "weft/core/launch_watcher.h"

namespace weft::testing {
namespace {

struct NearMatcher {
  using is_gtest_matcher = void;

  bool MatchAndExplain(const Tensor& actual, std::ostream* explanation) const {
    const std::string problem = actual.defined() ? difference(Array(actual), expected, tolerance) : "it is undefined";
    if (explanation != nullptr) *explanation << problem;
    return problem.empty();
  }
  void DescribeTo(std::ostream* out) const {
    *out << "is within " << tolerance << " of the expected " << expected.sizes();
  }
  void DescribeNegationTo(std::ostream* out) const { *out << "differs from the given " << expected.sizes(); }

  Array expected;
  double tolerance;
};

}  // namespace

::testing::Matcher<const Tensor&> IsNear(const Array& expected, double tolerance) {
  return NearMatcher{expected, tolerance};
}

::testing::Matcher<const Tensor&> IsNear(const Tensor& expected, double tolerance) {
  return IsNear(Array(expected), tolerance);
}

::testing::Matcher<const Tensor&> Holds(const TensorLiteral& expected, double tolerance) {
  auto next = expected.values().begin();
  return IsNear(Array(expected.sizes(), [&](const Shape&) { return (next++)->to<Complex>(); }), tolerance);
}

::testing::AssertionResult is_refused(const std::function<void()>& action, std::string_view op, std::string_view text) {
  try {
    action();
  } catch (const Error& error) {
    if (error.op() == op && std::string_view(error.what()).contains(text)) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "it threw " << error.what();
  }
  return ::testing::AssertionFailure() << "it did not throw";
}

std::string backend_of(std::string_view primitive, const std::function<void()>& action) {
  const LaunchLog log;
  action();
  std::string_view backend = "none";
  for (const LaunchLog::Entry& entry : log.entries()) backend = entry.primitive == primitive ? entry.backend : backend;
  return std::string(backend);
}

}  // namespace weft::testing
