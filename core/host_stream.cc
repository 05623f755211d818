#include "weft/core/host_stream.h"

#include <map>
#include <mutex>

#include "weft/core/gpu_runtime.h"

namespace weft {
namespace {

struct Record {
  bool is_retired() const { return end != nullptr && gpu_runtime()->has_happened(end.get()); }

  bool is_own = false;
  int guards = 0;
  // Null while the stream is known to exist.
  SharedEvent end;
};

constinit std::mutex mutex;

// A stream that is not here is retired. Never destroyed, so that tensors with static lifetime can still be freed.
auto& records() {
  static auto& streams = *new std::map<std::pair<int, void*>, Record>;
  return streams;
}

const Record* find(Stream stream) {
  const auto found = records().find({stream.device().index(), stream.handle()});
  return found == records().end() ? nullptr : &found->second;
}

Record& record_of(Stream stream) {
  constexpr size_t kWorthPruning = 128;
  if (records().size() >= kWorthPruning && find(stream) == nullptr)
    std::erase_if(records(), [](const auto& entry) { return entry.second.is_retired(); });
  return records()[{stream.device().index(), stream.handle()}];
}

Record& resume(Stream stream) {
  Record& record = record_of(stream);
  if (record.end != nullptr) gpu_runtime()->wait(stream, record.end.get());
  record.end = nullptr;
  return record;
}

}  // namespace

SharedEvent new_event(Stream stream) {
  return {gpu_runtime()->record_event(stream), [](void* event) { gpu_runtime()->destroy(event); }};
}

void note_own_stream(Stream stream) {
  const std::scoped_lock lock(mutex);
  resume(stream).is_own = true;
}

void begin_guard(Stream stream) {
  const std::scoped_lock lock(mutex);
  ++resume(stream).guards;
}

void end_guard(Stream stream) noexcept {
  const std::scoped_lock lock(mutex);
  try {
    if (Record& record = record_of(stream); --record.guards == 0 && !record.is_own) record.end = new_event(stream);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): CUDA has failed, and its next call will say so
  }
}

void note_work(Stream stream) {
  const std::scoped_lock lock(mutex);
  resume(stream);
}

bool may_be_destroyed(Stream stream) {
  const std::scoped_lock lock(mutex);
  const Record* record = find(stream);
  return stream.device().is_cuda() && (record == nullptr || (!record->is_own && record->guards == 0));
}

bool is_retired(Stream stream) {
  const std::scoped_lock lock(mutex);
  const Record* record = find(stream);
  return record == nullptr || record->is_retired();
}

SharedEvent end_of_work(Stream stream) {
  const std::scoped_lock lock(mutex);
  const Record* record = find(stream);
  return record == nullptr ? nullptr : record->end != nullptr ? record->end : new_event(stream);
}

}  // namespace weft
