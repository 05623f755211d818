#include "weft/core/instruction.h"

#include <algorithm>
#include <array>
#include <utility>

#include "weft/core/executable_cache.h"

namespace weft {
namespace {

thread_local constinit Recorder* recorder = nullptr;
thread_local constinit Observer* observer = nullptr;
thread_local constinit LaunchLog* launch_log = nullptr;

}  // namespace

Device device_of(const Instruction& instruction) {
  return std::ranges::find_if(instruction.outputs, &Tensor::defined)->get().device();
}

void submit(const Instruction& instruction) {
  if (observer != nullptr) [[unlikely]] {
    constexpr auto kRestore = [](Observer* innermost) { observer = innermost; };
    const std::unique_ptr<Observer, decltype(kRestore)> innermost(std::exchange(observer, observer->outer_));
    return innermost->pass_on(instruction);
  }
  recorder != nullptr ? recorder->record(instruction) : execute(instruction);
  for (const Tensor& output : instruction.outputs) {
    if (output.defined()) output.impl().storage->mark_written();
  }
}

void execute(const Instruction& instruction) {
  const Device device = device_of(instruction);
  const Stream stream = device.is_cpu() ? Stream() : Stream::current(device);

  const size_t count = instruction.inputs.size() + instruction.outputs.size();
  std::array<void*, 16> few;
  std::vector<void*> many(count > few.size() ? count : 0);
  const std::span<void*> data(many.empty() ? few.data() : many.data(), count);
  auto next = data.begin();
  for (const Tensor& input : instruction.inputs) *next++ = address_of(input, stream);
  for (const Tensor& output : instruction.outputs) *next++ = address_of(output, stream);

  const Executable& executable = find_executable(instruction, device, data);
  if (const size_t bytes = executable.workspace_bytes(); bytes == 0) {
    executable.launch({data, instruction.scalars, nullptr, stream});
  } else {
    Storage workspace(device, bytes);
    executable.launch({data, instruction.scalars, workspace.use_on(stream), stream});
  }
  if (launch_log != nullptr) LaunchLog::add({instruction.primitive.name(), executable.backend(), device});
}

Recorder::Recorder() {
  weft::flush();
  outer_ = std::exchange(recorder, this);
}

Recorder::~Recorder() { recorder = outer_; }

Observer::Observer() : outer_(std::exchange(observer, this)) {}

Observer::~Observer() { observer = outer_; }

Unrecorded::Unrecorded() : paused_(std::exchange(recorder, nullptr)) {}

Unrecorded::~Unrecorded() { recorder = paused_; }

void flush() {
  if (recorder != nullptr) recorder->flush();
}

LaunchLog::LaunchLog() : outer_(std::exchange(launch_log, this)) {}

LaunchLog::~LaunchLog() { launch_log = outer_; }

bool LaunchLog::is_open() { return launch_log != nullptr; }

void LaunchLog::add(const Entry& entry) {
  for (LaunchLog* log = launch_log; log != nullptr; log = log->outer_) log->entries_.push_back(entry);
}

}  // namespace weft
