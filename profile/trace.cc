#include <nlohmann/json.hpp>
#include <utility>

#include "weft/io/file.h"
#include "weft/profile/profile.h"

namespace weft {
namespace {

using Json = nlohmann::json;

// The format knows only processes and threads. A stream is shown as the thread after the host's.
constexpr size_t kHostTrack = 1;
size_t track_of(size_t stream) { return kHostTrack + 1 + stream; }

// Writes as it goes, since a whole trace as JSON values would be many times the profile's size.
class TraceFile {
 public:
  explicit TraceFile(const std::string& path) : file_("Profile::save_trace", path) {}

  void name_track(size_t track, const std::string& name) {
    add({{"ph", "M"}, {"name", "thread_name"}, {"tid", track}, {"args", {{"name", name}}}});
  }

  void add_slice(size_t track, const std::string& name, const std::string& category, Profile::Interval when) {
    add({{"ph", "X"}, {"name", name}, {"cat", category}, {"tid", track}, {"ts", when.start}, {"dur", when.length()}});
  }

  void add_memory(Device device, double time, int64_t bytes) {
    add({{"ph", "C"}, {"name", concat("memory on ", device)}, {"ts", time}, {"args", {{"bytes", bytes}}}});
  }

  void commit() {
    file_.append(text_ + "\n]}\n");
    file_.commit();
  }

 private:
  void add(Json event) {
    constexpr size_t kBufferBytes = 1 << 20;
    event["pid"] = 1;
    // A range's name need not be UTF-8.
    text_.append(std::exchange(separator_, ",\n")).append(event.dump(-1, ' ', false, Json::error_handler_t::replace));
    if (text_.size() > kBufferBytes) file_.append(std::exchange(text_, {}));
  }

  io::AtomicFile file_;
  std::string text_ = R"({"traceEvents": [)";
  const char* separator_ = "\n";
};

}  // namespace

void Profile::save_trace(const std::string& path) const {
  TraceFile trace(path);
  trace.name_track(kHostTrack, "host");
  for (size_t stream = 0; stream < streams.size(); ++stream)
    trace.name_track(track_of(stream), concat(streams[stream].device(), " stream ", stream));
  for (const Visit& visit : visits) trace.add_slice(kHostTrack, ranges[visit.range].name, "range", visit.on_host);
  for (const Launch& launch : launches) {
    const Op& op = ops[launch.op];
    trace.add_slice(kHostTrack, op.name, "launch", launch.on_host);
    trace.add_slice(track_of(launch.stream), op.name, op.backend, launch.on_device);
    trace.add_memory(op.device, launch.on_host.start, launch.live_bytes);
  }
  trace.commit();
}

}  // namespace weft
