#include "weft/gradcheck/inspector.h"

#include <cmath>

#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/random.h"

namespace weft::checker {
namespace {

// Relative to a coordinate's reach. Extrapolation makes so large a step exact, and it loses the least to rounding.
constexpr double kLargestStep = 0x1p-7;

double norm(const Tensor& vector) {
  const Tensor sizes = abs(finite_part(vector)), largest = sizes.amax();
  return number(where(largest > 0, sqrt(square(sizes / largest).sum()) * largest, 0));
}

}  // namespace

Tensor finite_part(const Tensor& tensor) { return where(isfinite(tensor), tensor, 0); }

Tensor random_weights(int64_t count, Device device, const Generator& generator) {
  const Tensor drawn = rand({count}, {kFloat64, device}, generator) * 2 - 1;
  return drawn + where(drawn < 0, -0.5, 0.5);
}

Inspector::Inspector(Probe& probe, size_t variable, double rtol)
    : probe_(probe), variable_(variable), rtol_(rtol), origin_(probe.origin(variable)) {
  // A value that happens to be near 0 moves about as far as the others.
  const Tensor sizes = abs(finite_part(origin_));
  const double typical = number(sizes.mean());
  reach_ = where(isfinite(origin_), maximum(sizes, typical > 0 ? std::min(typical, 1.0) : 1.0), 0);
}

Tensor Inspector::sensitivities(const Tensor& direction) const {
  constexpr double kStep = 0x1p-12;
  const auto slopes = [&](double step) { return probe_.change_at(variable_, origin_ + direction * step) / step; };
  const Tensor coarse = slopes(kStep), fine = slopes(kStep / 2);
  return where(abs(coarse - fine) < abs(fine) / 4, abs(fine), 0);
}

Tensor Inspector::single_steps() const { return reach_ * std::sqrt(probe_.epsilon()); }

// `sensitivity` is how far the weighted sum moves if the inputs are rounded.
Claim Inspector::claim_for(const Tensor& direction, const Tensor& weights, double slope, double sensitivity) const {
  const auto change = [=, this](double step) {
    return number(where(weights == 0, 0, weights * probe_.change_at(variable_, origin_ + direction * step)).sum());
  };
  const double rounding = 8 * probe_.epsilon() *
                          (norm(weights * probe_.values()) + sensitivity + probe_.problem().source_scale.value_or(0));
  return {
      slope, change, kLargestStep, 256 * probe_.epsilon(), rounding, rounding + 2 * probe_.epsilon() * norm(weights),
      0,     rtol_};
}

Finding Inspector::along(const Tensor& direction, const Tensor& weights, const Tensor& gradient) const {
  const Tensor terms = where(direction == 0, 0, direction * gradient);
  Claim claim = claim_for(direction, weights, number(terms.sum()), norm(terms));
  claim.scale = norm(terms);
  claim.good_enough = 1e-9 * claim.scale;
  claim.forgiven = 1000 * probe_.epsilon() * claim.scale;
  return judge(claim);
}

Finding Inspector::at(int64_t coordinate, const Tensor& weights, double claimed, double scale, double own_scale) const {
  const double size = std::abs(number(origin_[coordinate])), known = std::isfinite(claimed) ? std::abs(claimed) : 0;
  if (std::isinf(size)) return {Verdict::kRight};
  const Tensor direction = (arange(this->size(), {.device = origin_.device()}) == coordinate).to(kFloat64);
  Claim claim = claim_for(direction, weights, claimed, known * size);
  // The function may vary on the scale of the value itself, or on a scale of 1.
  claim.largest_step *= std::exp2(std::ceil(std::log2(std::max(size, 1.0))));
  claim.smallest_step *= size > 0 ? std::max(size, 0x1p-200) : std::min(number(reach_[coordinate]), 1.0);
  claim.scale = std::max(scale, known);
  claim.forgiven = rtol_ * known + 1000 * probe_.epsilon() * own_scale;
  claim.good_enough = claim.forgiven / 4;
  return judge(claim);
}

int64_t Inspector::blame(Tensor direction, const Tensor& weights, const Tensor& gradient) const {
  const Tensor positions = arange(size(), {.device = origin_.device()});
  const auto guilt = [&](const Tensor& part) -> double {
    const Finding finding = along(part, weights, gradient);
    const double miss = std::abs(finding.slope - number(where(part == 0, 0, part * gradient).sum())) + finding.error;
    return finding.verdict == Verdict::kRight ? 0 : std::isnan(miss) ? INFINITY : miss;
  };
  int64_t first = 0;
  for (int64_t end = size(); end - first > 1;) {
    const int64_t middle = (first + end) / 2;
    const Tensor low = where(positions < middle, direction, 0), high = direction - low;
    const bool is_low = guilt(low) >= guilt(high);
    direction = is_low ? low : high;
    (is_low ? end : first) = middle;
  }
  return first;
}

}  // namespace weft::checker
