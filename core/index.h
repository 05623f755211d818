#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

namespace weft {

// Python's start:end:step. Negative bounds count from the end, and the step is positive.
struct Slice {
  explicit Slice(std::optional<int64_t> start = {}, std::optional<int64_t> end = {}, int64_t step = 1)
      : start(start), end(end), step(step) {}

  std::optional<int64_t> start, end;
  int64_t step;
};

// Python's `...` and `None` in an index.
enum class IndexMarker : uint8_t { kEllipsis, kNewAxis };
using enum IndexMarker;

// An entry of an index that selects without copying.
template <class T>
concept ViewIndex =
    (std::integral<T> && !std::same_as<T, bool>) || std::same_as<T, Slice> || std::same_as<T, IndexMarker>;

}  // namespace weft
