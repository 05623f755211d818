#include "weft/core/instruction.h"

#include <algorithm>
#include <array>
#include <utility>

#include "weft/core/executable_cache.h"
#include "weft/core/launch_watcher.h"
#include "weft/core/tensor_factory.h"

namespace weft {
namespace {

thread_local constinit Recorder* recorder = nullptr;
thread_local constinit Observer* observer = nullptr;

}  // namespace

Device device_of(const Instruction& instruction) {
  return std::ranges::find_if(instruction.outputs, &Tensor::defined)->get().device();
}

void submit(const Instruction& instruction) {
  for (const Tensor& output : instruction.outputs) {
    if (output.defined() && output.impl().storage->is_read_only()) [[unlikely]]
      check_not_read_only(instruction.primitive.name(), output);
  }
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
  const auto launch_with = [&](void* workspace) {
    const Launch launch{data, instruction.scalars, workspace, stream};
    if (!LaunchWatcher::is_any_open()) [[likely]]
      return executable.launch(launch);
    LaunchWatcher::launch_watched({instruction.primitive.name(), executable.backend(), stream},
                                  [&] { executable.launch(launch); });
  };
  if (const size_t bytes = executable.workspace_bytes(); bytes == 0) {
    launch_with(nullptr);
  } else {
    Storage workspace(device, bytes);
    launch_with(workspace.use_on(stream));
  }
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

}  // namespace weft
