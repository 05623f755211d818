#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>

#include "weft/core/device.h"

namespace weft::benchmarks {

// Wall seconds per call, with the device synchronized at both ends.
template <class Call>
double seconds_per_call(Device device, int64_t calls, const Call& call) {
  synchronize(device);
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < calls; ++i) call();
  synchronize(device);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / static_cast<double>(calls);
}

inline constexpr double kSecondsPerRun = 0.2;

// The median of 7 runs of about `seconds` each, after a warm-up, as the peers' scripts measure it. `agree` has the
// last word on the number of calls in a run.
template <class Call>
double median_ms(Device device, const Call& call, double seconds = kSecondsPerRun,
                 const std::function<int64_t(int64_t)>& agree = std::identity()) {
  seconds_per_call(device, 3, call);
  const int64_t calls = agree(std::max<int64_t>(2, static_cast<int64_t>(seconds / seconds_per_call(device, 3, call))));
  std::array<double, 7> runs{};
  for (double& run : runs) run = seconds_per_call(device, calls, call);
  std::ranges::sort(runs);
  return runs[runs.size() / 2] * 1e3;
}

}  // namespace weft::benchmarks
