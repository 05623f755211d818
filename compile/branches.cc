#include <algorithm>
#include <numeric>
#include <utility>

#include "weft/compile/communication.h"
#include "weft/compile/passes.h"
#include "weft/kernels/schedule.h"

namespace weft::compiler {
namespace {

// The chain with the most work, going by a library call being worth a few of our kernels.
std::vector<int> longest_chain(const Work& work, const Dependencies& dependencies) {
  constexpr int kCallWeight = 4;
  std::vector<int> lengths, previous(dependencies.size(), -1), chain;
  for (size_t task = 0; task < dependencies.size(); ++task) {
    for (const int earlier : dependencies[task]) {
      if (previous[task] < 0 || lengths[earlier] > lengths[previous[task]]) previous[task] = earlier;
    }
    lengths.push_back((previous[task] < 0 ? 0 : lengths[previous[task]]) + (work.tasks[task].call ? kCallWeight : 1));
  }
  for (auto task = static_cast<int>(std::ranges::max_element(lengths) - lengths.begin()); task >= 0;
       task = previous[task])
    chain.push_back(task);
  std::ranges::reverse(chain);
  return chain;
}

bool communicates(const Task& task) {
  return task.call && dynamic_cast<const Communication*>(task.call->primitive) != nullptr;
}

// The place from which the chain waits for the work that lagged: its last, unless it ends in collectives. Then it is
// the one after its last other call, where the gradients are packed.
int gathering_place(const Work& work, const std::vector<int>& chain) {
  const auto is_other_call = [&](int task) { return work.tasks[task].call && !communicates(work.tasks[task]); };
  const auto tail = std::find_if(chain.rbegin(), chain.rend(), is_other_call).base();
  const bool ends_in_collectives =
      std::any_of(tail, chain.end(), [&](int task) { return communicates(work.tasks[task]); });
  return static_cast<int>((ends_in_collectives ? tail : chain.end() - 1) - chain.begin());
}

}  // namespace

void batch_openers(Work& work) {
  constexpr int kLeftAlone = 4;
  constexpr int64_t kMostElements = 1 << 22;
  const Dependencies dependencies = dependencies_of(work.tasks, work);
  Task* batch = nullptr;
  for (int number = 0, seen = 0; number < std::ssize(work.tasks); ++number) {
    Task& task = work.tasks[number];
    if (!dependencies[number].empty() || task.programs.size() != 1) continue;
    const kernels::Program& program = task.programs[0];
    if (has_reduction(program) || has_scatter(program) || program.sizes.product() > kMostElements ||
        ++seen <= kLeftAlone)
      continue;
    if (batch == nullptr) {
      batch = &task;
      continue;
    }
    batch->programs.push_back(program);
    for (const std::string& op : std::exchange(task, {}).ops) {
      if (!std::ranges::contains(batch->ops, op)) batch->ops.push_back(op);
    }
  }
  std::erase_if(work.tasks, std::mem_fn(&Task::is_empty));
}

void assign_branches(Work& work) {
  if (work.tasks.empty()) return;
  const Dependencies dependencies = dependencies_of(work.tasks, work);
  const std::vector<int> chain = longest_chain(work, dependencies);
  const int count = static_cast<int>(work.tasks.size()), last = static_cast<int>(chain.size()) - 1;
  const int gathering = gathering_place(work, chain);

  // For each task, the last place on the chain that it follows, and the first that follows it.
  std::vector<int> after(count, -1), before(count, last + 1);
  for (int place = 0; place <= last; ++place) after[chain[place]] = before[chain[place]] = place;
  for (int task = count - 1; task >= 0; --task) {
    for (const int earlier : dependencies[task]) before[earlier] = std::min(before[earlier], before[task]);
  }
  // Work that the chain waits for is queued only a little ahead, so that it does not delay the chain's start.
  constexpr int kLead = 3;
  for (int task = 0; task < count; ++task) {
    after[task] =
        std::max(after[task], before[task] < gathering ? before[task] - kLead : std::min(kLead, before[task] - 1));
    for (const int earlier : dependencies[task]) after[task] = std::max(after[task], after[earlier]);
  }

  // The most urgent first.
  std::vector<int> order(count);
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](int task) { return std::pair(after[task], before[task]); });
  std::vector<Task> tasks = std::exchange(work.tasks, {});
  for (const int task : order) {
    tasks[task].branch = after[task] == before[task] ? 0
                         : communicates(tasks[task]) ? 3
                         : before[task] < gathering  ? 1
                                                     : 2;
    work.tasks.push_back(std::move(tasks[task]));
  }
}

}  // namespace weft::compiler
