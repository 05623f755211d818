#pragma once

#include <deque>
#include <map>
#include <memory>
#include <tuple>

#include "weft/core/instruction.h"
#include "weft/core/launch_watcher.h"
#include "weft/profile/nvtx.h"
#include "weft/profile/profiler.h"
#include "weft/profile/stream_timer.h"

namespace weft::profiling {

// Gathers a running Profiler's launches and ranges into a Profile.
class Session final : private LaunchWatcher, public std::enable_shared_from_this<Session> {
 public:
  explicit Session(ProfilerOptions options) : options_(options) {}

  // Whether its Profiler was destroyed on another thread.
  bool is_abandoned() const override { return weak_from_this().use_count() == 1; }

  // Returns how many were open before, which is the depth that closes this one.
  size_t open_range(std::string_view name);
  void close_ranges(size_t depth);
  Profile finish();

 private:
  struct OpenRange {
    std::unique_ptr<NvtxRange> nvtx;
    Profile::Visit visit;
  };
  struct Unfinished {
    Profile::Launch launch;
    std::vector<size_t> ranges;
    StreamTimer::Timing timing;
  };
  // The driver's queue of launches is finite, so `unfinished` stays short.
  struct Track {
    StreamTimer timer;
    std::deque<Unfinished> unfinished;
  };

  void watch(const Label& label, const std::function<void()>& launch) override;
  size_t position_of_op(const std::string& name, const Label& label);
  size_t position_of_range(std::string_view name);
  size_t position_of_stream(Stream stream);
  int64_t sample_memory(Device device);
  void count_oldest(Track& track);
  template <class Event>
  void add_to_timeline(std::vector<Event>& events, const Event& event);

  ProfilerOptions options_;
  HostClock clock_;
  Profile profile_;
  // By name, back end and device.
  std::map<std::tuple<std::string, std::string, bool, int>, size_t> op_positions_;
  std::map<std::string, size_t> range_positions_;
  // One for each of the profile's streams.
  std::deque<Track> tracks_;
  std::vector<OpenRange> open_ranges_;
};

}  // namespace weft::profiling
