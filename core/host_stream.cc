#include "weft/core/host_stream.h"

#include <map>
#include <mutex>

#include "weft/core/gpu_runtime.h"

namespace weft {
namespace {

struct HostStream {
  int guards = 0;
  // Null while the stream is known to exist.
  SharedEvent end;
};

constinit std::mutex mutex;

// Never destroyed, so that tensors with static lifetime can still be freed.
auto& host_streams() {
  static auto& streams = *new std::map<std::pair<int, void*>, HostStream>;
  return streams;
}

HostStream* find(Stream stream) {
  const auto found = host_streams().find({stream.device().index(), stream.handle()});
  return found == host_streams().end() ? nullptr : &found->second;
}

SharedEvent record(Stream stream) {
  return {gpu_runtime()->record_event(stream), [](void* event) { gpu_runtime()->destroy(event); }};
}

void resume(HostStream& host, Stream stream) {
  if (host.end != nullptr) gpu_runtime()->wait(stream, host.end.get());
  host.end = nullptr;
}

}  // namespace

void note_host_stream(Stream stream) {
  const std::scoped_lock lock(mutex);
  host_streams().try_emplace({stream.device().index(), stream.handle()});
}

void begin_guard(Stream stream) {
  const std::scoped_lock lock(mutex);
  if (HostStream* host = find(stream)) {
    resume(*host, stream);
    ++host->guards;
  }
}

void end_guard(Stream stream) noexcept {
  const std::scoped_lock lock(mutex);
  try {
    if (HostStream* host = find(stream); host != nullptr && --host->guards == 0) host->end = record(stream);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): CUDA has failed, and its next call will say so
  }
}

void note_work(Stream stream) {
  const std::scoped_lock lock(mutex);
  if (HostStream* host = find(stream)) resume(*host, stream);
}

bool may_be_destroyed(Stream stream) {
  const std::scoped_lock lock(mutex);
  const HostStream* host = find(stream);
  return host != nullptr && host->guards == 0;
}

SharedEvent end_of_work(Stream stream) {
  const std::scoped_lock lock(mutex);
  const HostStream* host = find(stream);
  return host != nullptr && host->end != nullptr ? host->end : record(stream);
}

}  // namespace weft
