#include <algorithm>
#include <array>
#include <exception>
#include <map>

#include "weft/compile/compile.h"
#include "weft/compile/plan_cache.h"
#include "weft/core/per_thread.h"

namespace weft::compiler {
namespace {

// Bounds the time and memory that building a plan takes.
constexpr size_t kMostInstructions = 4096;
constexpr size_t kMostReportedRuns = 256;

// The CPU's, then each GPU's. They stay with the thread, to keep their capacity.
using Recordings = std::array<Recording, kMaxGpus + 1>;

thread_local constinit bool is_in_scope = false;

bool any_operand(const Instruction& instruction, const auto& test) {
  const auto passes = [&](const Tensor& tensor) { return tensor.defined() && test(tensor); };
  return std::ranges::any_of(instruction.inputs, passes) || std::ranges::any_of(instruction.outputs, passes);
}

// The memory that recorded work uses. A plan takes different storages to be apart, which wrapped ones need not be.
class Footprint {
 public:
  bool collides(const Storage& storage) const {
    if (!storage.has_memory()) return false;
    // Those here are apart, so only the last that starts before this one's end can reach it.
    const auto after = by_address_.lower_bound(storage.address() + storage.bytes());
    if (after == by_address_.begin()) return false;
    const Storage& nearest = *std::prev(after)->second;
    return &nearest != &storage && nearest.overlaps(storage);
  }
  // False, having done nothing, if it collides.
  bool add(const std::shared_ptr<Storage>& storage) {
    if (collides(*storage)) return false;
    if (storage->has_memory()) by_address_.try_emplace(storage->address(), storage);
    return true;
  }
  void clear() { by_address_.clear(); }

 private:
  std::map<uintptr_t, std::shared_ptr<const Storage>> by_address_;
};

}  // namespace

class Scope::Session final : public Recorder {
 public:
  Session(PlanCache& cache, bool is_timed) : cache_(cache), is_timed_(is_timed) { is_in_scope = true; }
  ~Session() override {
    is_in_scope = false;
    cache_.finish_call(runs_);
  }

  void record(const Instruction& instruction) override {
    const Device device = device_of(instruction);
    const Stream stream = Stream::current(device);
    Recording& recording = recording_for(device);
    if (recording.size() >= kMostInstructions || (recording.size() > 0 && recording.stream() != stream)) flush();
    const bool is_transfer = any_operand(instruction, [&](const Tensor& tensor) { return tensor.device() != device; });
    if (any_operand(instruction, [&](const Tensor& tensor) { return must_run_now(tensor, is_transfer); })) {
      flush();
    } else if (!is_transfer) {
      return recording.append(instruction, stream);
    }
    execute(instruction);
  }

  void flush() override {
    footprint_.clear();
    std::exception_ptr first_error;
    for (Recording& recording : recordings_) {
      if (recording.size() == 0) continue;
      recording.seal();
      try {
        const StreamGuard guard(recording.stream());
        Run run = cache_.run(recording, is_timed_);
        if (runs_.size() < kMostReportedRuns) runs_.push_back(std::move(run));
      } catch (...) {
        recording.abandon();
        first_error = first_error ? first_error : std::current_exception();
      }
      recording.clear();
    }
    if (first_error) std::rethrow_exception(first_error);
  }

 private:
  Recording& recording_for(Device device) { return recordings_[device.is_cpu() ? 0 : device.index() + 1]; }

  // Whether an instruction on this tensor must run at once, after all that is recorded. A copy between devices always
  // runs at once, but can overtake work that does not touch its tensors.
  bool must_run_now(const Tensor& tensor, bool is_transfer) {
    const std::shared_ptr<Storage>& storage = tensor.impl().storage;
    if (is_transfer && recording_for(tensor.device()).holds(storage.get())) return true;
    // The body may touch shared memory by itself as soon as this op returns.
    if (!fuses_shared_memory_) return storage->is_shared();
    return is_transfer ? footprint_.collides(*storage) : !footprint_.add(storage);
  }

  PlanCache& cache_;
  const bool is_timed_;
  const bool fuses_shared_memory_ = cache_.options().fuse_shared_memory;
  Footprint footprint_;
  Recordings& recordings_ = per_thread<Recordings>();
  std::vector<Run> runs_;
};

Scope::Scope(PlanCache& cache, bool is_timed)
    : session_(is_in_scope ? nullptr : std::make_unique<Session>(cache, is_timed)) {}

Scope::~Scope() = default;

void Scope::finish() {
  if (session_ != nullptr) session_->flush();
}

}  // namespace weft::compiler
