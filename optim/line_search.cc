#include "weft/optim/line_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

namespace weft::optim {
namespace {

// Where in [least, most] the cubic through both trials is lowest, or the middle if it has no minimum.
double cubic_minimum(const Trial& a, const Trial& b, double least, double most) {
  const auto& [near, far] = a.distance <= b.distance ? std::tie(a, b) : std::tie(b, a);
  const double width = far.distance - near.distance;
  const double bend = near.slope + far.slope - 3 * (far.loss - near.loss) / width;
  const double root = std::sqrt(bend * bend - near.slope * far.slope);
  const double lowest = far.distance - width * ((far.slope + root - bend) / (far.slope - near.slope + 2 * root));
  return std::isnan(lowest) ? std::midpoint(least, most) : std::clamp(lowest, least, most);
}

// A NaN loss is the worst of all.
bool is_lower(const Trial& a, const Trial& b) { return a.loss < b.loss || (std::isnan(b.loss) && !std::isnan(a.loss)); }

class Search {
 public:
  Search(const std::function<Trial(double)>& try_at, const Trial& start, SearchLimits limits)
      : try_at_(try_at), start_(start), limits_(limits) {}

  // Goes further until the last two trials have an acceptable point between them.
  Trial bracket(double distance) {
    Trial previous = start_, trial = try_at_(distance);
    while (trials_ < limits_.more_trials) {
      if (!falls_enough(trial) || (trials_ > 1 && !is_lower(trial, previous))) return zoom(previous, trial);
      if (is_flat_enough(trial)) return trial;
      if (trial.slope >= 0) return zoom(previous, trial);
      const double least = trial.distance + 0.01 * (trial.distance - previous.distance);
      const double further = cubic_minimum(previous, trial, least, 10 * trial.distance);
      previous = std::exchange(trial, try_again(further));
    }
    return is_lower(trial, start_) ? trial : start_;
  }

 private:
  bool falls_enough(const Trial& trial) const {
    return trial.loss <= start_.loss + 1e-4 * trial.distance * start_.slope;
  }
  bool is_flat_enough(const Trial& trial) const { return std::abs(trial.slope) <= -0.9 * start_.slope; }

  Trial try_again(double distance) {
    ++trials_;
    return try_at_(distance);
  }

  // Narrows the interval between two trials.
  Trial zoom(Trial best, Trial other) {
    while (true) {
      if (is_lower(other, best)) std::swap(best, other);
      if (trials_ >= limits_.more_trials || std::abs(best.distance - other.distance) < limits_.resolution) return best;
      Trial trial = try_again(point_between(best, other));
      if (!falls_enough(trial) || !is_lower(trial, best)) {
        other = std::move(trial);
        continue;
      }
      if (is_flat_enough(trial)) return trial;
      if (trial.slope * (other.distance - best.distance) >= 0) other = best;
      best = std::move(trial);
    }
  }

  // A point close to an end hardly narrows the interval, so two in a row are not allowed.
  double point_between(const Trial& a, const Trial& b) {
    const auto [least, most] = std::minmax(a.distance, b.distance);
    const double point = cubic_minimum(a, b, least, most), margin = 0.1 * (most - least);
    const double clearance = std::min(most - point, point - least);
    was_close_ = clearance < margin && clearance > 0 && !was_close_;
    return was_close_ ? point : std::clamp(point, least + margin, most - margin);
  }

  const std::function<Trial(double)>& try_at_;
  const Trial& start_;
  const SearchLimits limits_;
  int64_t trials_ = 0;
  bool was_close_ = false;
};

}  // namespace

Trial search_strong_wolfe(const std::function<Trial(double)>& try_at, const Trial& start, double first_distance,
                          SearchLimits limits) {
  return Search(try_at, start, limits).bracket(first_distance);
}

}  // namespace weft::optim
