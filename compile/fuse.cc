#include <algorithm>
#include <queue>
#include <ranges>
#include <utility>

#include "weft/compile/combine.h"
#include "weft/compile/passes.h"
#include "weft/core/error.h"
#include "weft/kernels/schedule.h"

namespace weft::compiler {
namespace {

// One greedy pass over a graph of groups. A group that absorbs another keeps its own, later, number.
class Fuser {
 public:
  explicit Fuser(Work& work) : work_(work) {}

  void join_producers() && {
    for (Task& task : std::exchange(work_.tasks, {}))
      task.programs.size() > 1 ? add_batch(std::move(task)) : add(std::move(task));
    emit_in_order();
  }

  void join_siblings() && {
    // The earlier one's work is put off until the later, which keeps its inputs alive.
    constexpr int kReach = 6;
    for (Task& task : std::exchange(work_.tasks, {})) {
      const int number = add_group(std::move(task));
      for (int earlier = number - 1; earlier >= std::max(number - kReach, 0); --earlier) {
        // By absorbing others, the later one may have come to precede it.
        const bool follows = groups_[number].successors.contains(earlier) || has_work_between(number, earlier);
        if (groups_[earlier].owner == earlier && !follows) try_to_absorb(number, earlier, merge_siblings);
      }
    }
    emit_in_order();
  }

 private:
  struct Group {
    Task task;
    Effects effects;
    std::set<int> predecessors, successors;
    // The group that absorbed this one, or itself.
    int owner;
  };

  int owner_of(int group) {
    int& owner = groups_[group].owner;
    return owner == group ? group : owner = owner_of(owner);
  }

  std::set<int> owners_of(const std::set<int>& groups) {
    std::set<int> owners;
    for (const int group : groups) owners.insert(owner_of(group));
    return owners;
  }

  int add_group(Task task) {
    const int number = static_cast<int>(groups_.size());
    const Effects effects = effects_of(task, work_);
    groups_.push_back({std::move(task), effects, owners_of(hazards_.predecessors_for(effects)), {}, number});
    hazards_.add(number, effects);
    for (const int predecessor : groups_.back().predecessors) groups_[predecessor].successors.insert(number);
    return number;
  }

  void add(Task task) {
    const std::set<int> candidates = owners_of(hazards_.producers_for(effects_of(task, work_)));
    const int number = add_group(std::move(task));
    // The latest first, because an earlier producer often feeds a later one, and can only join after it.
    std::vector<std::string> reasons;
    for (const int candidate : std::views::reverse(candidates)) {
      const std::string after = groups_[candidate].task.ops.back();
      const std::string_view obstacle = try_to_absorb(number, candidate, merge);
      if (!obstacle.empty())
        reasons.push_back(concat(groups_.back().task.ops.back(), " after ", after, ": ", obstacle));
    }
    std::ranges::move(reasons, std::back_inserter(groups_.back().task.not_fused));
  }

  // The programs of a batch, such as an optimizer's, share a launch, unless one can instead finish another kernel.
  void add_batch(Task batch) {
    for (kernels::Program& program : std::exchange(batch.programs, {})) {
      Task alone{.programs = {program}, .ops = batch.ops};
      const auto would_end = [&](int producer) {
        const Group& group = groups_[producer];
        return group.successors.empty() && group.task.programs.size() == 1 && !has_reduction(group.task.programs[0]) &&
               merge(group.task.programs[0], program).program;
      };
      if (std::ranges::any_of(owners_of(hazards_.producers_for(effects_of(alone, work_))), would_end)) {
        add(std::move(alone));
      } else {
        batch.programs.push_back(std::move(program));
      }
    }
    if (!batch.programs.empty()) add(std::move(batch));
  }

  // Whether some other group must run after `first` and before `last`.
  bool has_work_between(int first, int last) const {
    std::vector<bool> seen(groups_.size());
    std::vector<int> waiting = {first};
    while (!waiting.empty()) {
      const int group = waiting.back();
      waiting.pop_back();
      for (const int next : groups_[group].successors) {
        if (next == last && group != first) return true;
        if (next != last && !seen[next]) waiting.push_back(next);
        seen[next] = true;
      }
    }
    return false;
  }

  // Returns the obstacle, if there is one.
  std::string_view try_to_absorb(int into, int from, decltype(merge)& combine) {
    Group &consumer = groups_[into], &producer = groups_[from];
    if (producer.task.call || consumer.task.call) return "one of them is a library call or a hand-written kernel";
    if (producer.task.programs.size() > 1 || consumer.task.programs.size() > 1)
      return "one of them is a batch over many tensors";
    if (has_work_between(from, into)) return "other work must run between them";
    const auto guards = [](const Group& a, const Group& b) {
      return a.effects.writes.contains(kFaultSlot) && b.effects.reads.contains(kFaultSlot);
    };
    if (guards(producer, consumer) || guards(consumer, producer))
      return "one checks indices, and a bad one must not affect the other";
    Merged merged = combine(producer.task.programs[0], consumer.task.programs[0]);
    if (!merged.program) return merged.obstacle;

    consumer.task.programs[0] = *std::move(merged.program);
    consumer.task.ops.insert(consumer.task.ops.begin(), producer.task.ops.begin(), producer.task.ops.end());
    consumer.task.not_fused.insert(consumer.task.not_fused.begin(), producer.task.not_fused.begin(),
                                   producer.task.not_fused.end());
    consumer.effects = effects_of(consumer.task, work_);
    for (const auto& [side, other_side] :
         {std::pair{&Group::predecessors, &Group::successors}, {&Group::successors, &Group::predecessors}}) {
      for (const int neighbour : std::exchange(producer.*side, {})) {
        (groups_[neighbour].*other_side).erase(from);
        if (neighbour == into) continue;
        (groups_[neighbour].*other_side).insert(into);
        (consumer.*side).insert(neighbour);
      }
    }
    producer = {.owner = into};
    return {};
  }

  // As close to the recorded order as the merges allow.
  void emit_in_order() {
    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    for (int number = 0; number < std::ssize(groups_); ++number) {
      if (groups_[number].owner == number && groups_[number].predecessors.empty()) ready.push(number);
    }
    while (!ready.empty()) {
      const int number = ready.top();
      ready.pop();
      work_.tasks.push_back(std::move(groups_[number].task));
      for (const int next : groups_[number].successors) {
        groups_[next].predecessors.erase(number);
        if (groups_[next].predecessors.empty()) ready.push(next);
      }
    }
    if (std::ranges::any_of(groups_, [](const Group& group) { return !group.predecessors.empty(); }))
      fail("compile", "fusion made kernels wait for each other, which is a bug in Weft");
  }

  Work& work_;
  Hazards hazards_;
  std::vector<Group> groups_;
};

}  // namespace

void fuse(Work& work) {
  Fuser(work).join_producers();
  // Only now, since an early union could keep either one out of the reduction that it feeds.
  Fuser(work).join_siblings();
}

}  // namespace weft::compiler
