#include "weft/profile/session.h"

#include <algorithm>
#include <utility>

#include "weft/core/memory.h"

namespace weft::profiling {
namespace {

std::string name_of(const LaunchWatcher::Label& label) {
  std::string name;
  for (const std::string& op : label.fused_ops) name.append(name.empty() ? "" : " + ").append(op);
  return name.empty() ? std::string(label.primitive) : name;
}

}  // namespace

template <class Event>
void Session::add_to_timeline(std::vector<Event>& events, const Event& event) {
  if (std::ssize(profile_.launches) + std::ssize(profile_.visits) < options_.max_trace_events) {
    events.push_back(event);
  } else {
    ++profile_.untraced_events;
  }
}

void Session::watch(const Label& label, const std::function<void()>& launch) {
  const std::string name = name_of(label);
  const NvtxRange nvtx(name);
  if (options_.nvtx_only) return launch();

  const size_t stream = position_of_stream(label.stream);
  Track& track = tracks_[stream];
  Unfinished work{.timing = track.timer.time(launch)};
  work.launch = {.op = position_of_op(name, label),
                 .stream = stream,
                 .on_host = work.timing.on_host,
                 .live_bytes = sample_memory(label.stream.device())};
  for (const OpenRange& open : open_ranges_) work.ranges.push_back(open.visit.range);
  track.unfinished.push_back(std::move(work));
  while (!track.unfinished.empty() && track.unfinished.front().timing.has_finished()) count_oldest(track);
}

void Session::count_oldest(Track& track) {
  auto [launch, ranges, timing] = std::move(track.unfinished.front());
  track.unfinished.pop_front();
  launch.on_device = track.timer.read(std::move(timing));
  Profile::Op& op = profile_.ops[launch.op];
  ++op.count;
  op.device_microseconds += launch.on_device.length();
  for (const size_t range : ranges) profile_.ranges[range].device_microseconds += launch.on_device.length();
  add_to_timeline(profile_.launches, launch);
}

size_t Session::open_range(std::string_view name) {
  OpenRange open{std::make_unique<NvtxRange>(std::string(name))};
  if (!options_.nvtx_only) open.visit = {position_of_range(name), {.start = clock_.now()}};
  open_ranges_.push_back(std::move(open));
  return open_ranges_.size() - 1;
}

void Session::close_ranges(size_t depth) {
  for (; open_ranges_.size() > depth; open_ranges_.pop_back()) {
    if (options_.nvtx_only) continue;
    Profile::Visit& visit = open_ranges_.back().visit;
    visit.on_host.end = clock_.now();
    Profile::Range& range = profile_.ranges[visit.range];
    ++range.count;
    range.host_microseconds += visit.on_host.length();
    add_to_timeline(profile_.visits, visit);
  }
}

Profile Session::finish() {
  close_ranges(0);
  for (Track& track : tracks_) {
    while (!track.unfinished.empty()) count_oldest(track);
  }
  return std::move(profile_);
}

size_t Session::position_of_op(const std::string& name, const Label& label) {
  const Device device = label.stream.device();
  const std::string backend(label.backend);
  const auto [found, is_new] =
      op_positions_.try_emplace({name, backend, device.is_cuda(), device.index()}, profile_.ops.size());
  if (is_new) profile_.ops.push_back({name, backend, device});
  return found->second;
}

size_t Session::position_of_range(std::string_view name) {
  std::string path = open_ranges_.empty() ? "" : profile_.ranges[open_ranges_.back().visit.range].name + '/';
  const auto [found, is_new] = range_positions_.try_emplace(path.append(name), profile_.ranges.size());
  if (is_new) profile_.ranges.push_back({path});
  return found->second;
}

size_t Session::position_of_stream(Stream stream) {
  const size_t position = std::ranges::find(profile_.streams, stream) - profile_.streams.begin();
  if (position == profile_.streams.size()) {
    tracks_.push_back({StreamTimer(stream, clock_)});
    profile_.streams.push_back(stream);
  }
  return position;
}

// Memory is taken just before the launch that first uses it, so these samples find its peak without resetting the
// allocator's own, which the program may be reading.
int64_t Session::sample_memory(Device device) {
  const int64_t bytes = memory_stats(device).live_bytes;
  auto peak = std::ranges::find(profile_.peaks, device, &Profile::Peak::device);
  if (peak == profile_.peaks.end()) peak = profile_.peaks.insert(peak, {device});
  peak->bytes = std::max(peak->bytes, bytes);
  return bytes;
}

}  // namespace weft::profiling
