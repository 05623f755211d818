#include "weft/gradcheck/slope.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace weft::checker {
namespace {

constexpr double kRatio = 4;
// An estimate's error is itself an estimate.
constexpr double kMargin = 4;
// An error below this settles a slope of zero, which has no scale of its own.
constexpr double kNegligible = 1e-9;
// The relative error from which an estimate means something.
constexpr double kRough = 1e-3;

struct Rung {
  double central() const { return (above + below) / 2; }
  double gap() const { return (above - below) / 2; }

  double step, below, above;
  // How far rounding may move the slope. It starts from the claim's figure, and rises with the noise that is seen.
  double rounding;
  // Extrapolated to a step of 0 from this rung and the two before. Where the function is smooth, the gap goes to 0.
  double slope = NAN, lasting_gap = NAN, error = INFINITY;
};

// Richardson's rule: removes the term of this power of the step.
double without_power(int power, double coarse, double fine) {
  return fine + (fine - coarse) / (std::pow(kRatio, power) - 1);
}

class Ladder {
 public:
  explicit Ladder(const Claim& claim) : claim_(claim) {}

  Finding judge() {
    constexpr size_t kLeastRungs = 6;
    double step = claim_.largest_step;
    while (rungs_.size() < kLeastRungs || (step >= claim_.smallest_step && can_learn_more())) {
      const Rung& rung = add_rung(step);
      step /= kRatio;
      const bool is_best_possible = rungs_.size() == 3 && rung.error <= kMargin * rung.rounding;
      if (agrees(rung) && is_resolved(rung) && (rung.error <= claim_.good_enough || is_best_possible))
        return finding(Verdict::kRight, rung);
    }
    find_noise();
    // Noise makes some errors small by chance, but not three in a row.
    for (size_t k = 0; k < rungs_.size(); ++k) {
      for (size_t later = 1; later < 3 && k + later < rungs_.size(); ++later) {
        const double error = rungs_[k + later].error / std::pow(kRatio, later);
        if (std::isfinite(error)) rungs_[k].error = std::max(rungs_[k].error, error);
      }
    }
    for (const Rung& rung : rungs_) {
      if (agrees(rung) && is_resolved(rung) && !is_too_coarse(rung)) return finding(Verdict::kRight, rung);
    }
    const std::optional<Rung> best = best_estimate();
    if (best && refutes(*best))
      return finding(miss(*best) * claim_.largest_step < claim_.hidden_rounding ? Verdict::kImprecise : Verdict::kWrong,
                     *best);
    if (const std::optional<Rung> kink = find_kink()) return finding(Verdict::kKink, *kink);
    // Not the least error of all: once a step is too small to change the outputs, every estimate is an exact 0.
    const auto worsens = [](const Rung& a, const Rung& b) { return b.error > a.error; };
    const auto turn = std::ranges::adjacent_find(rungs_, worsens);
    return finding(Verdict::kImprecise, best.value_or(turn == rungs_.end() ? rungs_.back() : *turn));
  }

 private:
  const Rung& add_rung(double step) {
    rungs_.push_back({step, -claim_.change(-step) / step, claim_.change(step) / step, claim_.rounding / step});
    for (const double slope : {rungs_.back().below, rungs_.back().above}) {
      if (!std::isfinite(slope) || slope == 0) continue;
      steepest_ = std::max(steepest_, std::abs(slope));
      largest_change_ = std::max(largest_change_, std::abs(slope) * step);
      least_change_ = std::min(least_change_, std::abs(slope) * step);
    }
    if (rungs_.size() < 3) return rungs_.back();
    Rung &a = rungs_.end()[-3], &b = rungs_.end()[-2], &c = rungs_.back();
    const double coarse = without_power(2, a.central(), b.central());
    c.slope = without_power(4, coarse, without_power(2, b.central(), c.central()));
    c.lasting_gap = without_power(3, without_power(1, a.gap(), b.gap()), without_power(1, b.gap(), c.gap()));
    if (std::isfinite(c.slope + c.lasting_gap))
      c.error = std::max({std::abs(c.slope - coarse), std::abs(c.lasting_gap), c.rounding});
    return c;
  }

  double size_of(const Rung& rung) const {
    return std::max(claim_.scale, std::isfinite(rung.slope) ? std::abs(rung.slope) : 0);
  }
  bool is_within(const Rung& rung, double relative) const {
    const double negligible = std::min(kNegligible, std::max(claim_.rtol * steepest_, 16 * rung.rounding));
    return rung.error <= std::max(relative * size_of(rung), negligible);
  }
  bool is_resolved(const Rung& rung) const {
    const bool is_flat_beside_a_jump = claim_.slope == 0 && rung.slope == 0 && rung.lasting_gap == 0 &&
                                       largest_change_ * claim_.rtol > claim_.rounding;
    return is_flat_beside_a_jump || is_within(rung, claim_.rtol);
  }
  bool has_converged(const Rung& rung) const { return is_within(rung, std::max(kRough, claim_.rtol)); }
  double miss(const Rung& rung) const { return std::abs(claim_.slope - rung.slope); }
  bool agrees(const Rung& rung) const { return miss(rung) <= kMargin * rung.error + claim_.forgiven; }

  bool refutes(const Rung& rung) const {
    return !(miss(rung) <= kMargin * std::max(rung.error, rung.rounding) + claim_.forgiven);
  }

  bool can_learn_more() const {
    return !(rungs_.back().rounding > std::max(kRough * std::max(size_of(rungs_.back()), steepest_), kNegligible));
  }

  // A function that rounds inside is a staircase, on which fine steps measure a wrong slope exactly. Its sign is an
  // error in the changes that stops shrinking with the step, or changes that stop altogether.
  void find_noise() {
    const auto residual = [&](size_t k) { return rungs_[k].error * rungs_[k].step; };
    const auto is_smooth = [&](size_t k) {
      return residual(k) > 100 * claim_.rounding && residual(k) < residual(k - 1) / 64 &&
             residual(k) > residual(k - 1) / 16384;
    };
    // What the first rungs alone show is noise too, if it is as small as that of values near 1.
    double noise = residual(2) < 64 * claim_.hidden_rounding ? kRatio * kRatio * residual(2) : 0;
    for (size_t k = 3; k < rungs_.size(); ++k) {
      if (std::isfinite(residual(k) + residual(k - 1)) && residual(k) > residual(k - 1) / 2.5)
        noise = std::max(noise, residual(k));
      // Then what went before was the function's own shape.
      if (is_smooth(k) && is_smooth(k - 1)) noise = 0;
    }
    if (rungs_.back().below == 0 && rungs_.back().above == 0)
      noise = std::max(noise, steepest_ > 0 ? least_change_ : claim_.hidden_rounding);
    for (Rung& rung : rungs_) rung.rounding = std::max(rung.rounding, noise / rung.step);
  }

  // Whether another rung disagrees by less than this one could see.
  bool is_too_coarse(const Rung& rung) const {
    return std::ranges::any_of(rungs_, [&](const Rung& other) {
      return has_converged(other) && refutes(other) && miss(other) < 100 * rung.error;
    });
  }

  // The first that converges, or a finer one that bears it out.
  std::optional<Rung> best_estimate() const {
    std::optional<Rung> best;
    for (const Rung& rung : rungs_) {
      const bool refines = best && std::max(rung.error, rung.rounding) < best->error &&
                           std::abs(rung.slope - best->slope) <= kMargin * best->error;
      if (refines || (!best && has_converged(rung))) best = rung;
    }
    return best;
  }

  // A kink, a jump or a cusp leaves a trace that stays or grows steadily until rounding drowns it. Noise is erratic.
  std::optional<Rung> find_kink() const {
    if (!std::isfinite(rungs_.back().central())) return rungs_.back();
    const auto trace = [&](size_t k) {
      return std::abs(rungs_[k].lasting_gap) + std::abs(rungs_[k].central() - rungs_[k - 1].central());
    };
    size_t last = rungs_.size() - 1;
    while (last > 4 && !(trace(last) * rungs_[last].step > 100 * claim_.rounding)) --last;
    const double growth = trace(last) / trace(last - 1), earlier_growth = trace(last - 1) / trace(last - 2);
    const bool lasts = last + 1 == rungs_.size() || trace(last + 1) > trace(last) / 2;
    if (lasts && growth > 0.9 && std::abs(growth / earlier_growth - 1) < 0.05) return rungs_[last];
    return std::nullopt;
  }

  static Finding finding(Verdict verdict, const Rung& rung) {
    return {verdict, rung.slope, std::max(rung.error, rung.rounding), rung.below + 0.0, rung.above + 0.0};
  }

  const Claim& claim_;
  std::vector<Rung> rungs_;
  // Of the changes that are not 0.
  double steepest_ = 0, largest_change_ = 0, least_change_ = INFINITY;
};

}  // namespace

Finding judge(const Claim& claim) { return Ladder(claim).judge(); }

}  // namespace weft::checker
