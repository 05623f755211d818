#include "weft/kernels/cuda/tuning.h"

#include <algorithm>
#include <deque>

#include "weft/core/storage.h"
#include "weft/kernels/cuda/graph.h"
#include "weft/kernels/disk_cache.h"

namespace weft::kernels::cuda {
namespace {

std::string key_of(std::string_view library, const Signature& signature) {
  std::string key = concat("choice ", library, " on ", signature.device.name(), " tf32 ", signature.settings.tf32);
  for (const auto* operands : {&signature.inputs, &signature.outputs}) {
    for (const OperandSpec& operand : *operands)
      key += concat(' ', operand.dtype, operand.sizes(), operand.strides(), operand.alignment);
  }
  for (const int64_t attribute : signature.attributes) key += concat(' ', attribute);
  return key + '\n';
}

size_t time_all(const Candidates& candidates, const Signature& signature) {
  // One timing at a time, or they would disturb each other.
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const Stream stream = Stream::current(signature.device);
  const weft::cuda::DeviceGuard guard(signature.device);
  std::deque<Storage> scratch;
  std::vector<void*> data;
  for (const auto* operands : {&signature.inputs, &signature.outputs}) {
    for (const OperandSpec& operand : *operands) {
      const size_t bytes = operand.defined ? operand.layout.end() * itemsize(operand.dtype) : 0;
      data.push_back(scratch.emplace_back(signature.device, bytes).use_on(stream));
      weft::cuda::check(cudaMemsetAsync(data.back(), 0, bytes, weft::cuda::native(stream)), "tuning");
    }
  }
  size_t workspace_bytes = 0;
  for (const auto& candidate : candidates) workspace_bytes = std::max(workspace_bytes, candidate->workspace_bytes());
  void* workspace = scratch.emplace_back(signature.device, workspace_bytes).use_on(stream);
  // Libraries load a kernel on its first launch.
  for (const auto& candidate : candidates) candidate->launch({data, {}, workspace, stream});
  const auto time_each = [&](int launches) {
    return time_in_turn(stream, candidates.size(), [&](size_t number, Stream captured) {
      for (int i = 0; i < launches; ++i) candidates[number]->launch({data, {}, workspace, captured});
    });
  };
  // Short kernels are repeated, to outlast the timer's own cost.
  constexpr double kMicrosecondsEach = 200;
  const int launches = std::clamp(static_cast<int>(kMicrosecondsEach / std::ranges::min(time_each(1))), 1, 12);
  std::vector<double> microseconds = time_each(launches);
  // Other threads load kernels meanwhile, so each candidate's best of two counts.
  std::ranges::transform(microseconds, time_each(launches), microseconds.begin(), std::ranges::min);
  return std::ranges::min_element(microseconds) - microseconds.begin();
}

}  // namespace

std::unique_ptr<Executable> fastest_candidate(std::string_view library, const Signature& signature, size_t most,
                                              const std::function<Candidates(size_t)>& suggest) {
  if (most == 1 || signature.settings.deterministic) return std::move(suggest(1)[0]);
  const DiskCache cache(DiskCache::default_folder());
  const std::string key = key_of(library, signature);
  // A library's list can change between runs, so a position counts only if the same kernel is still there.
  const auto entry_for = [](size_t position, const Executable& kernel) {
    return concat(position, '\n', kernel.source());
  };
  if (const std::optional<std::string> entry = cache.read(key)) {
    Candidates first = suggest(std::stoul(*entry) + 1);
    if (entry_for(first.size() - 1, *first.back()) == *entry) return std::move(first.back());
  }
  Candidates candidates = suggest(most);
  try {
    const size_t choice = candidates.size() == 1 ? 0 : time_all(candidates, signature);
    cache.write(key, entry_for(choice, *candidates[choice]));
    return std::move(candidates[choice]);
  } catch (const Error& error) {
    if (error.op() != "allocate") throw;
    return std::move(candidates[0]);  // There may be room for the work, but not for a rehearsal beside it.
  }
}

}  // namespace weft::kernels::cuda
