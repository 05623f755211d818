#include "weft/compile/plan.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <utility>

#include "weft/compile/arena.h"
#include "weft/compile/passes.h"
#include "weft/core/gpu_runtime.h"
#include "weft/core/launch_watcher.h"
#include "weft/kernels/listing.h"

namespace weft::compiler {
namespace {

// On a GPU, this is mostly compiling, which threads do at once.
std::vector<Step> prepare_steps(Work& work) {
  const std::vector<Task> tasks = std::exchange(work.tasks, {});
  std::vector<std::optional<Step>> prepared(tasks.size());
  std::atomic<size_t> next = 0;
  const auto prepare = [&] {
    for (size_t number = next++; number < tasks.size(); number = next++) prepared[number].emplace(tasks[number], work);
  };
  const size_t threads = work.device.is_cpu() ? 1 : std::min<size_t>(std::thread::hardware_concurrency(), tasks.size());
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads) helpers.push_back(std::async(std::launch::async, prepare));
  prepare();
  for (std::future<void>& helper : helpers) helper.get();
  std::vector<Step> steps;
  for (std::optional<Step>& step : prepared)
    steps.push_back(std::move(step).value());  // NOLINT(bugprone-unchecked-optional-access)
  return steps;
}

LaunchWatcher::Label label_of(const Step& step, Stream stream) {
  const Task& task = step.task();
  return {task.call ? task.call->primitive->name() : task.programs[0].name, step.executable().backend(), stream,
          task.ops};
}

}  // namespace

Plan::Plan(const Script& script, const CompileOptions& options, std::set<int> staged)
    : work_(lower(script)), instructions_(std::ssize(script.calls)), staged_(std::move(staged)) {
  if (work_.device.is_cpu()) mark_results_before_checks(work_);
  recompute_cheap_values(work_);
  remove_dead_work(work_);
  skip_conversions(work_);
  fold_activations(work_);
  stage_operands(work_, staged_);
  fuse(work_);
  recompute_from_shared_loads(work_);
  remove_dead_work(work_);
  if (work_.device.is_cuda()) WEFT_IF_CUDA(cuda::sum_columns_with_rows)(work_);
  overwrite_dead_inputs(work_);
  if (work_.device.is_cuda()) WEFT_IF_CUDA(cuda::pack_masks)(work_);
  if (work_.device.is_cuda()) batch_openers(work_);
  if (options.poison_temporaries) poison_temporaries(work_);
  if (work_.device.is_cuda()) assign_branches(work_);
  Dependencies dependencies = dependencies_of(work_.tasks, work_);
  steps_ = prepare_steps(work_);
  place_memory(std::move(dependencies));
  bindings_.addresses.resize(work_.slots.size());
  // cuSOLVER keeps scratch memory in its handle, which parallel branches would share.
  const auto is_capturable = [](const Step& step) { return step.executable().backend() != "cusolver"; };
  if (work_.device.is_cuda() && steps_.size() > 1 && std::ranges::all_of(steps_, is_capturable)) {
    graph_ = WEFT_IF_CUDA(cuda::make_graph_replay)(steps_, work_.device);
  }
}

void Plan::place_memory(Dependencies dependencies) {
  std::map<int, int> last_of_branch;
  std::map<int, std::vector<int>> users;
  std::vector<Block> blocks;
  int64_t counter_bytes = 0;
  for (Step& step : steps_) {
    const int number = static_cast<int>(blocks.size());
    if (const auto [last, is_first] = last_of_branch.try_emplace(step.task().branch, number); !is_first) {
      dependencies[number].insert(std::exchange(last->second, number));
    }
    for (const int slot : step.slots()) users[slot].push_back(number);
    blocks.push_back({static_cast<int64_t>(step.executable().workspace_bytes()), {number}});
    step.counters_offset =
        std::exchange(counter_bytes, counter_bytes + static_cast<int64_t>(step.executable().counter_bytes()));
  }
  for (const auto& [slot, steps] : users) {
    if (!work_.slots[slot].is_temporary()) {
      external_slots_.push_back(slot);
      continue;
    }
    temporaries_.emplace_back(slot, blocks.size());
    blocks.push_back({work_.slots[slot].bytes, steps});
  }
  arena_bytes_ = place_blocks(blocks, dependencies, work_.device.is_cuda());
  for (auto& [slot, place] : temporaries_) place = blocks[place].offset + work_.slots[slot].origin_bytes;
  for (size_t number = 0; number < steps_.size(); ++number) {
    steps_[number].workspace_offset = blocks[number].offset;
    steps_[number].dependencies = std::move(dependencies[number]);
  }
  counters_ = std::make_unique<Storage>(work_.device, counter_bytes);
}

void Plan::bind(const Recording& recording, Storage& arena) {
  const Stream stream = recording.stream();
  // Asking first for the last run's memory keeps addresses, and so graphs, the same.
  arena.prefer(bindings_.arena, stream);
  for (const int slot : external_slots_) {
    const auto& [storage, origin_bytes, is_written, has_values] = recording.held()[slot];
    if (bindings_.addresses[slot] != nullptr)
      storage->prefer(static_cast<std::byte*>(bindings_.addresses[slot]) - origin_bytes, stream);
  }
  bindings_.arena = arena.use_on(stream);
  for (const int slot : external_slots_) {
    const auto& [storage, origin_bytes, is_written, has_values] = recording.held()[slot];
    bindings_.addresses[slot] = storage->use_on(stream) + origin_bytes;
  }
  for (const auto& [slot, place] : temporaries_) bindings_.addresses[slot] = bindings_.arena + place;
  bindings_.scalars = recording.scalars();
  if (counters_->bytes() > 0 && !counters_->has_memory()) {
    bindings_.counters = counters_->use_on(stream);
    gpu_runtime()->copy(bindings_.counters, std::vector<std::byte>(counters_->bytes()).data(), counters_->bytes(),
                        stream);
  }
}

void Plan::launch_in_turn(Recording& recording) const {
  const Stream stream = recording.stream();
  const bool is_watched = LaunchWatcher::is_any_open();
  size_t finished = 0;
  try {
    for (; finished < steps_.size(); ++finished) {
      const Step& step = steps_[finished];
      const auto launch = [&] { step.launch(bindings_, stream); };
      is_watched ? LaunchWatcher::launch_watched(label_of(step, stream), launch) : launch();
    }
  } catch (...) {
    for (const Step& step : std::span(steps_).first(finished)) {
      for (const int slot : effects_of(step.task(), work_).writes) {
        if (slot != kFaultSlot && work_.slots[slot].precedes_a_check) recording.note_values(slot);
      }
    }
    throw;
  }
}

Plan::Outcome Plan::run(Recording& recording, bool is_timed) {
  const std::scoped_lock lock(mutex_);
  const Stream stream = recording.stream();
  Storage arena(work_.device, arena_bytes_);
  bind(recording, arena);
  // The first run loads the libraries' kernels, and many plans never have a second.
  const bool wants_graph = graph_ != nullptr && runs_++ > 0 && !LaunchWatcher::is_any_open();
  Outcome outcome{.used_cuda_graph = !is_timed && wants_graph && graph_->launch(bindings_, stream)};
  if (is_timed) {
    outcome.microseconds =
        work_.device.is_cpu() ? time_on_cpu() : WEFT_IF_CUDA(cuda::time_steps)(steps_, bindings_, stream);
  } else if (!outcome.used_cuda_graph) {
    launch_in_turn(recording);
    if (wants_graph) {
      std::set<int> wanted = staged_;
      std::ranges::copy_if(graph_->moving_slots(), std::inserter(wanted, wanted.end()),
                           [&](int slot) { return !work_.slots[slot].is_temporary(); });
      if (wanted != staged_) outcome.to_stage = std::move(wanted);
    }
  }
  return outcome;
}

std::vector<double> Plan::time_on_cpu() const {
  std::vector<double> microseconds;
  for (const Step& step : steps_) {
    const auto start = std::chrono::steady_clock::now();
    step.launch(bindings_, Stream());
    microseconds.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  return microseconds;
}

PlanReport Plan::report(const Outcome& outcome) const {
  PlanReport report{.device = work_.device,
                    .instructions = instructions_,
                    .arena_bytes = arena_bytes_,
                    .used_cuda_graph = outcome.used_cuda_graph};
  for (const Step& step : steps_) {
    std::string source = step.executable().source();
    for (size_t i = 0; work_.device.is_cpu() && i < step.task().programs.size(); ++i)
      source += kernels::listing(step.task().programs[i]);
    const double microseconds = outcome.microseconds.empty() ? 0 : outcome.microseconds[report.kernels.size()];
    report.kernels.push_back(
        {step.task().ops, std::string(step.executable().backend()), source, step.task().not_fused, microseconds});
  }
  return report;
}

}  // namespace weft::compiler
