#include <algorithm>
#include <array>
#include <exception>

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
    if (!any_operand(instruction, [&](const Tensor& tensor) { return tensor.device() != device; }))
      return recording.append(instruction, stream);
    // A copy between devices runs at once. It can overtake the recorded work if that does not touch its tensors.
    if (any_operand(instruction, [&](const Tensor& tensor) {
          return recording_for(tensor.device()).holds(tensor.impl().storage.get());
        }))
      flush();
    execute(instruction);
  }

  void flush() override {
    std::exception_ptr first_error;
    for (Recording& recording : recordings_) {
      if (recording.size() == 0) continue;
      recording.seal();
      try {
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

  PlanCache& cache_;
  const bool is_timed_;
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
