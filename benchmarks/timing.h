#pragma once

#include <algorithm>
#include <array>
#include <chrono>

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

// The median of 7 runs of about `seconds` each, after a warm-up, as the peers' scripts measure it.
template <class Call>
double median_ms(Device device, const Call& call, double seconds = 0.2) {
  seconds_per_call(device, 3, call);
  const int64_t calls = std::max<int64_t>(2, static_cast<int64_t>(seconds / seconds_per_call(device, 3, call)));
  std::array<double, 7> runs{};
  for (double& run : runs) run = seconds_per_call(device, calls, call);
  std::ranges::sort(runs);
  return runs[runs.size() / 2] * 1e3;
}

}  // namespace weft::benchmarks
