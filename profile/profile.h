#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weft/core/format.h"
#include "weft/core/stream.h"

namespace weft {

// What a Profiler saw. Times are in microseconds.
struct Profile {
  // All launches of one kind.
  struct Op {
    // Inside compile, a kernel's ops, such as "matmul + relu".
    std::string name;
    // "weft", or the library that did the work.
    std::string backend;
    Device device;
    int64_t count = 0;
    double device_microseconds = 0;
  };

  // All visits to one ProfileRange.
  struct Range {
    // After those of the ranges around it, such as "step/forward".
    std::string name;
    int64_t count = 0;
    double host_microseconds = 0;
    // Of the kernels that were launched within it.
    double device_microseconds = 0;
  };

  // The most bytes that were live at any launch on one device.
  struct Peak {
    Device device;
    int64_t bytes = 0;
  };

  // Counted from the profiler's start.
  struct Interval {
    double start = 0, end = 0;
    double length() const { return end - start; }
  };

  // One kernel on the timeline: the call that queued it, and when it ran.
  struct Launch {
    // Positions in `ops` and `streams`.
    size_t op = 0, stream = 0;
    Interval on_host, on_device;
    int64_t live_bytes = 0;
  };

  // One stay in a ProfileRange, on the timeline.
  struct Visit {
    // A position in `ranges`.
    size_t range = 0;
    Interval on_host;
  };

  // Each in order of first appearance.
  std::vector<Op> ops;
  std::vector<Range> ranges;
  std::vector<Stream> streams;
  std::vector<Peak> peaks;

  // The timeline, and how many launches and visits it had no room for.
  std::vector<Launch> launches;
  std::vector<Visit> visits;
  int64_t untraced_events = 0;

  // Writes the timeline as JSON in Chrome's trace format, which Perfetto opens.
  void save_trace(const std::string& path) const;
};

// Prints the ops, slowest first, then the ranges and the peak memory.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace weft

template <>
struct std::formatter<weft::Profile> : weft::StreamFormatter {};
