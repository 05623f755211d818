#include "weft/core/last_use.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "weft/core/gpu_runtime.h"

namespace weft {
namespace {

struct Waiting {
  LastUse last_use;
  std::shared_ptr<const void> owner;
};

constinit std::mutex mutex;

// Oldest first. Never destroyed, because the owners' libraries may be gone by then.
std::list<Waiting>& waiting() {
  static auto& all = *new std::list<Waiting>;
  return all;
}

thread_local constinit int releases = 0;

// It must outlive the lock, because an owner's deleter may free other tensors.
struct Finished : std::list<Waiting> {
  ~Finished() {
    ++releases;
    clear();
    --releases;
  }
};

}  // namespace

LastUse::LastUse(std::span<const Stream> streams) {
  for (const Stream stream : streams) {
    if (SharedEvent end = end_of_work(stream)) ends_.push_back(std::move(end));
  }
}

bool LastUse::is_over() const {
  return std::ranges::all_of(ends_, [](const SharedEvent& end) { return gpu_runtime()->has_happened(end.get()); });
}

void release_after(std::span<const Stream> streams, std::shared_ptr<const void> owner) noexcept {
  try {
    Finished finished;
    const std::scoped_lock lock(mutex);
    std::list<Waiting>& all = waiting();
    all.push_back({LastUse(streams), std::move(owner)});
    // Stopping at the first that is busy keeps this quick when the host runs far ahead of the GPU.
    const auto busy = std::ranges::find_if_not(all, &LastUse::is_over, &Waiting::last_use);
    finished.splice(finished.end(), all, all.begin(), busy);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): CUDA has failed or is shutting down
  }
}

void release_finished_owners() {
  Finished finished;
  const std::scoped_lock lock(mutex);
  for (auto next = waiting().begin(); next != waiting().end();) {
    if (const auto entry = next++; entry->last_use.is_over()) finished.splice(finished.end(), waiting(), entry);
  }
}

bool is_releasing_owners() { return releases > 0; }

}  // namespace weft
