#include "weft/kernels/cpu/chains.h"

#include <algorithm>
#include <set>
#include <span>

namespace weft::kernels::cpu {
namespace {

// Prefetching costs a tenth of a chain's time, which only tensors from beyond the L3 cache repay.
constexpr int64_t kWorthPrefetching = 1 << 21;

class Chainer {
 public:
  Chainer(const TilePlan& plan, int64_t elements)
      : is_one_row_(plan.tiling.rows() == 1), advances_(plan.value_count), is_far_(plan.value_count) {
    // Values that are made once are the same everywhere, so their first strip serves for all.
    for (const Steps* steps : {&plan.rounds[0][0].before, &plan.rounds[0][0].each_tile}) {
      for (const Step& step : *steps) {
        if (step.out == Step::kNone) continue;
        advances_[step.out] = itemsize(step.dtype);
        is_far_[step.out] = elements >= kWorthPrefetching && step.operand != Step::kNone && step.col_stride == 1;
      }
    }
  }

  // Loads move up, out of the maps' way. None passes a store.
  Steps chained(std::span<Step> steps) {
    const auto is_load = [](const Step& step) { return step.run == run_load; };
    Steps result;
    for (auto first = steps.begin(); first != steps.end();) {
      const auto last =
          std::find_if(first, steps.end(), [&](const Step& step) { return !is_load(step) && !is_link(step); });
      const std::span<Step> links = std::ranges::stable_partition(first, last, is_load);
      result.insert(result.end(), first, links.begin());
      if (links.size() > 1) {
        for (Step& link : links) set_advances(link, {last, steps.end()});
        result.push_back({.run = run_chain, .links = static_cast<int>(links.size()), .prefetched = far_values(links)});
      }
      first = last == steps.end() ? last : last + 1;
      result.insert(result.end(), links.begin(), first);
    }
    return result;
  }

 private:
  bool is_link(const Step& step) const {
    const auto is_flat = [&](Extent extent) { return is_one_row_ || extent == 0 || extent == kWholeTile; };
    const bool is_whole = step.extent == kWholeTile || (is_one_row_ && step.extent == kCols);
    return is_whole &&
           (step.run == run_map || (step.run == run_map_by_row && std::ranges::all_of(step.in_extents, is_flat)));
  }

  void set_advances(Step& link, std::span<const Step> later) {
    link.is_one_strip =
        std::ranges::none_of(later, [&](const Step& step) { return std::ranges::contains(step.in, link.out); });
    if (link.is_one_strip) advances_[link.out] = 0;
    link.out_advance = advances_[link.out];
    for (int i = 0; i < 3 && link.in[i] != Step::kNone; ++i) {
      const bool is_single = link.run == run_map_by_row && (link.in_extents[i] & kCols) == 0;
      link.in_advances[i] = is_single ? 0 : advances_[link.in[i]];
    }
  }

  std::vector<std::pair<int, int>> far_values(std::span<const Step> links) const {
    std::set<std::pair<int, int>> found;
    const auto note = [&](int value, int advance) {
      if (advance > 0 && is_far_[value]) found.emplace(value, advance);
    };
    for (const Step& link : links) {
      note(link.out, link.out_advance);
      for (int i = 0; i < 3; ++i) note(link.in[i], link.in_advances[i]);
    }
    return {found.begin(), found.end()};
  }

  const bool is_one_row_;
  // By value: its bytes per element, or 0 if every strip uses the same memory.
  std::vector<int> advances_;
  // And whether it lies in an operand that is too large for the caches.
  std::vector<bool> is_far_;
};

}  // namespace

void chain_maps(TilePlan& plan, int64_t elements) {
  Steps& steps = plan.rounds[0][0].each_tile;
  steps = Chainer(plan, elements).chained(steps);
}

}  // namespace weft::kernels::cpu
