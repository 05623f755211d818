// Two random projections per variable settle nearly every right gradient. Where one fails, or on request, single
// differences screen the whole Jacobian for suspects, and each suspect gets the careful measurement. A Jacobian too
// large for that is searched by halving.

#include "weft/gradcheck/first_order.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "weft/gradcheck/inspector.h"
#include "weft/gradcheck/patterns.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/random.h"
#include "weft/ops/reduce.h"
#include "weft/ops/sort.h"

namespace weft::checker {
namespace {

using enum Verdict;

constexpr int64_t kMostEntries = int64_t{1} << 26, kMostScreened = 4096, kMostSuspects = 64, kSampled = 32;

struct Suspect {
  int64_t coordinate;
  // One coordinate of the outputs, or else the weighted sum of that number.
  std::optional<int64_t> output;
  size_t sum;
  double claimed;
};

struct Charge {
  Suspect suspect;
  Finding finding;
};

int severity(Verdict verdict) { return verdict == kWrong ? 3 : verdict == kKink ? 2 : verdict == kImprecise ? 1 : 0; }

GradcheckResult failure(Verdict verdict, std::string message) { return {false, std::move(message), verdict}; }

class FirstOrder {
 public:
  FirstOrder(const Problem& problem, const GradcheckOptions& options, const std::string& subject)
      : probe_(problem),
        options_(options),
        subject_(subject),
        generator_(options.seed),
        outputs_(probe_.values().numel()),
        is_exact_(probe_.epsilon() < 1e-10),
        rtol_(is_exact_ ? options.rtol : std::max(options.rtol, 30 * std::sqrt(probe_.epsilon()))) {}

  GradcheckResult run() {
    for (size_t v = 0, entries = 0; v < variables().size() && options_.full; ++v) {
      entries += probe_.origin(v).numel() * outputs_;
      if (entries > kMostEntries)
        fail("gradcheck",
             "the full Jacobian would have more than 2^26 entries; use smaller tensors, or leave out `full`");
    }
    if (std::optional<GradcheckResult> obstacle = find_obstacle()) return *obstacle;
    // Opposite signs, so that a backward pass that treats them differently meets both.
    weights_[0] = where(isfinite(probe_.values()), random_weights(outputs_, device(), generator_), 0);
    weights_[1] = -sign(weights_[0]) * abs(random_weights(outputs_, device(), generator_));
    Tensors again;
    probe_.with_pullback([&](const Probe::Pullback& pull) {
      gradients_ = {flat(pull(weights_[0], false)), flat(pull(weights_[1], true))};
      again = flat(pull(weights_[0], false));
    });
    GradcheckResult worst{true, concat("the ", subject_, " agrees with finite differences"), kRight};
    for (size_t v = 0; v < variables().size() && worst.verdict != kWrong; ++v) {
      if (probe_.origin(v).numel() == 0) continue;
      if (const auto at = first_difference(again[v], gradients_[0][v]))
        return failure(kNondeterministic, concat("two backward passes from the same values give ", name_of(v, *at),
                                                 " different gradients"));
      if (GradcheckResult result = check_variable(v); severity(result.verdict) > severity(worst.verdict))
        worst = std::move(result);
    }
    if (worst.passed && !probe_.is_connected() && !probe_.problem().source_scale)
      return failure(kNothingChecked,
                     "no output depends on any input that requires a gradient; use the function's arguments, not "
                     "captured tensors");
    if (worst.passed && !is_exact_)
      return failure(kImprecise,
                     std::format("the {} agrees to about {:.0e}, which is all that float32 can show; use float64",
                                 subject_, rtol_));
    return worst;
  }

 private:
  const std::vector<Variable>& variables() const { return probe_.problem().variables; }
  Device device() const { return probe_.values().device(); }
  std::string name_of(size_t v, int64_t coordinate) const {
    return variables()[v].name + describe_coordinate(coordinate, variables()[v].given);
  }
  Tensor one_hot(int64_t output) const { return (arange(outputs_, {.device = device()}) == output).to(kFloat64); }

  Tensors flat(Tensors gradients) const {
    for (Tensor& gradient : gradients) gradient = coordinates_of(gradient).to(device());
    return gradients;
  }

  // Atomic additions in another order do not count.
  std::optional<int64_t> first_difference(const Tensor& a, const Tensor& b) const {
    const Tensor differs = ~isclose(a, b, {0, 1e4 * probe_.epsilon() * number(abs(finite_part(b)).amax()), true});
    return differs.any().item<bool>() ? std::optional(differs.argmax().item<int64_t>()) : std::nullopt;
  }

  std::optional<GradcheckResult> find_obstacle() {
    const Tensor& values = probe_.values();
    int64_t movable = 0;
    for (size_t v = 0; v < variables().size(); ++v) {
      const Tensor& origin = probe_.origin(v);
      if (isnan(origin).any().item<bool>())
        return failure(kNotANumber, name_of(v, isnan(origin).argmax().item<int64_t>()) + " is NaN");
      movable += isfinite(origin).sum().item<int64_t>();
    }
    if (isnan(values).any().item<bool>())
      return failure(kNotANumber, probe_.describe_output(isnan(values).argmax().item<int64_t>()) +
                                      " is NaN; choose inputs within the function's domain");
    if (movable == 0 || !isfinite(values).any().item<bool>())
      return failure(kNothingChecked, concat("the ", movable == 0 ? "inputs" : "outputs",
                                             " have no finite floating-point elements, so there is nothing to check"));
    if (probe_.epsilon() > 1e-6)
      return failure(kImprecise, "finite differences mean nothing in a half type; use float64");
    for (int run = 0; run < 2; ++run) {
      if (const auto at = first_difference(values + probe_.change_at(0, probe_.origin(0)), values))
        return failure(kNondeterministic,
                       concat("the function is not deterministic: two calls on the same inputs differ in ",
                              probe_.describe_output(*at)));
    }
    return std::nullopt;
  }

  GradcheckResult check_variable(size_t v) {
    const Inspector inspector(probe_, v, rtol_);
    size_t sum = 0;
    Tensor direction;
    Finding projected{kRight};
    for (size_t next = 0; next < weights_.size() && projected.verdict == kRight; ++next) {
      sum = next;
      direction = random_weights(inspector.size(), device(), generator_) * inspector.reach();
      projected = inspector.along(direction, weights_[sum], gradients_[sum][v]);
    }
    const bool has_failed = projected.verdict != kRight;
    if (!has_failed && !options_.full) return {true, "", kRight};

    const bool screens = options_.full || std::max(inspector.size(), outputs_) <= kMostScreened;
    Evidence evidence{variables()[v].given, gradients_[sum][v], {}, gradients_[1 - sum][v]};
    std::vector<Suspect> suspects;
    if (screens) {
      suspects = screen(v, inspector, sum, has_failed, evidence);
    } else {
      const int64_t coordinate = inspector.blame(direction, weights_[sum], evidence.analytic);
      suspects = {{coordinate, {}, sum, number(evidence.analytic[coordinate])}};
    }
    const Charge charge = examine(inspector, suspects, number(abs(finite_part(evidence.analytic)).amax()));
    if (charge.finding.verdict == kWrong)
      return failure(kWrong, concat(describe(v, charge), ' ', pattern_of(v, inspector, sum, charge, evidence)));
    if (charge.finding.verdict != kRight) return failure(charge.finding.verdict, describe(v, charge));

    // No one coordinate is at fault, but together they may be.
    const Tensor terms = where(direction == 0, 0, direction * evidence.analytic);
    const double claimed = number(terms.sum()), forgiven = rtol_ * number(abs(terms).sum()) + 4 * projected.error;
    if (projected.verdict == kWrong && !(std::abs(claimed - projected.slope) <= forgiven)) {
      return failure(kWrong, std::format("the {} of {} is wrong along a random direction: the tape gives {:.10g}, and "
                                         "finite differences give {:.10g}.",
                                         subject_, variables()[v].name, claimed, projected.slope));
    }
    if (screens || projected.verdict == kWrong) return {true, "", kRight};
    return failure(projected.verdict,
                   concat("the slope along ", variables()[v].name,
                          " cannot be measured: it has too many kinks, or too much rounding. Use smaller tensors."));
  }

  // (the variable's coordinates, the outputs'), by one backward pass per output.
  const Tensor& analytic_jacobian(size_t v) {
    if (!jacobians_.empty() && jacobians_[v].defined()) return jacobians_[v];
    jacobians_.assign(variables().size(), {});
    // One set of passes serves all the variables, if all will be wanted.
    for (size_t i = 0; i < jacobians_.size(); ++i) {
      if (i == v || options_.full)
        jacobians_[i] = empty({outputs_, probe_.origin(i).numel()}, {kFloat64, device()}).t();
    }
    const Tensor unit = zeros({2 * outputs_}, {kFloat64, device()});
    unit[outputs_].fill_(1);
    probe_.with_pullback([&](const Probe::Pullback& pull) {
      for (int64_t output = 0; output < outputs_; ++output) {
        const Tensors gradients = pull(unit.narrow(0, outputs_ - output, outputs_).clone(), false);
        for (size_t i = 0; i < gradients.size(); ++i) {
          if (jacobians_[i].defined()) copy_coordinates(jacobians_[i].select(1, output), gradients[i]);
        }
      }
    });
    return jacobians_[v];
  }

  // The worst first. A one-sided difference cannot see a kink, so after a failure both sides are taken.
  std::vector<Suspect> screen(size_t v, const Inspector& inspector, size_t sum, bool has_failed, Evidence& evidence) {
    const Tensor &origin = probe_.origin(v), is_finite = isfinite(probe_.values()) & isfinite(origin).unsqueeze(1);
    const Tensor analytic = evidence.analytic_jacobian = analytic_jacobian(v);
    const Tensor sizes = abs(finite_part(probe_.values())), steps = inspector.single_steps().unsqueeze(1);
    const Tensor largest = abs(finite_part(analytic)).amax(0);
    const Tensor rounding = 16 * probe_.epsilon() * (has_failed ? sizes : maximum(sizes, sizes.mean())) / steps;
    const Tensor allowed = rtol_ * largest + minimum(rounding, 100 * rtol_ * largest.amax()) + 1e-300;
    Tensor excess;
    for (const double side : has_failed ? std::vector{-1.0, 1.0} : std::vector{1.0}) {
      const Tensor moved =
          coordinates_of(from_coordinates(origin + side * steps.squeeze(1), evidence.model)).to(device());
      const Tensor numeric =
          where(is_finite, probe_.changes_by_coordinate(v, moved) / (moved - origin).unsqueeze(1), 0);
      const Tensor ratio = where(is_finite, abs(numeric - analytic) / allowed, 0);
      excess = excess.defined() ? maximum(excess, ratio) : ratio;
      evidence.numeric_jacobian =
          evidence.numeric_jacobian.defined() ? (evidence.numeric_jacobian + numeric) / 2 : numeric;
    }
    evidence.numeric = (evidence.numeric_jacobian * weights_[sum]).sum(1);

    std::vector<Suspect> suspects;
    const auto for_sum = [&](int64_t coordinate) {
      return Suspect{coordinate, {}, sum, number(evidence.analytic[coordinate])};
    };
    const auto add_worst = [&](const Tensor& ratios, int64_t most, const auto& suspect_at) {
      const auto [worst, coordinates] = topk(ratios, std::min(most, inspector.size()));
      const std::vector<int64_t> chosen =
          coordinates.narrow(0, 0, (~(worst <= 1)).sum().item<int64_t>()).to_vector<int64_t>();
      std::ranges::transform(chosen, std::back_inserter(suspects), suspect_at);
    };
    add_worst(excess.amax(1), options_.full ? inspector.size() : kMostSuspects, [&](int64_t coordinate) {
      const auto output = excess[coordinate].argmax().item<int64_t>();
      const double claimed = number(analytic[coordinate][output]);
      // It may be 0 times another output's infinite slope.
      return std::isfinite(claimed) ? Suspect{coordinate, output, sum, claimed} : for_sum(coordinate);
    });
    // Each row may be right, and yet not their sum.
    const Tensor terms = analytic * weights_[sum];
    add_worst(abs(terms.sum(1) - evidence.analytic) / (rtol_ * abs(terms).sum(1) + 1e-300), kMostSuspects, for_sum);
    return suspects;
  }

  Charge examine(const Inspector& inspector, const std::vector<Suspect>& suspects, double scale) const {
    Charge worst{{}, {kRight}};
    int64_t doubts = 0;
    for (const Suspect& suspect : suspects) {
      const Finding finding =
          inspector.at(suspect.coordinate, suspect.output ? one_hot(*suspect.output) : weights_[suspect.sum],
                       suspect.claimed, scale);
      if (severity(finding.verdict) > severity(worst.finding.verdict)) worst = {suspect, finding};
      if (finding.verdict == kWrong || (finding.verdict != kRight && ++doubts == kMostSuspects)) break;
    }
    return worst;
  }

  std::string describe(size_t v, const Charge& charge) const {
    const auto& [suspect, finding] = charge;
    const std::string place = name_of(v, suspect.coordinate),
                      output = suspect.output ? probe_.describe_output(*suspect.output) : "a random sum of the outputs";
    if (finding.verdict == kKink) {
      return std::format(
          "there is a kink, a jump or the edge of the domain at {} = {:.10g}: {} has slope {:.6g} below and {:.6g} "
          "above, and the tape gives {:.6g}.",
          place, number(probe_.origin(v)[suspect.coordinate]), output, finding.below, finding.above, suspect.claimed);
    }
    const std::string values =
        std::format("for {} by {}, the tape gives {:.10g}, and finite differences give {:.10g} +- {:.1g}.", output,
                    place, suspect.claimed, finding.slope, finding.error);
    if (finding.verdict == kWrong)
      return std::format("the {} of {} is wrong: {}", subject_, variables()[v].name, values);
    return std::format(
        "there is too little precision to check the {}: {} Does the function round to float32, or add a huge constant?",
        subject_, values);
  }

  std::string pattern_of(size_t v, const Inspector& inspector, size_t sum, const Charge& charge, Evidence& evidence) {
    if (!evidence.numeric.defined()) {
      evidence.numeric = full_like(evidence.analytic, NAN);
      const double scale = number(abs(finite_part(evidence.analytic)).amax());
      for (const int64_t i : randint(0, inspector.size(), {kSampled}, {}, generator_).to_vector<int64_t>())
        evidence.numeric[i].fill_(inspector.at(i, weights_[sum], number(evidence.analytic[i]), scale).slope);
      evidence.numeric[charge.suspect.coordinate].fill_(charge.finding.slope);
    }
    probe_.with_pullback([&](const Probe::Pullback& pull) {
      evidence.for_conjugate_weights = flat(pull(probe_.conjugate(weights_[sum]), false))[v];
    });
    return describe_pattern(evidence);
  }

  Probe probe_;
  const GradcheckOptions& options_;
  const std::string& subject_;
  Generator generator_;
  int64_t outputs_;
  bool is_exact_;
  double rtol_;
  std::array<Tensor, 2> weights_;
  // For each of the weights, by variable.
  std::array<Tensors, 2> gradients_;
  Tensors jacobians_;
};

}  // namespace

GradcheckResult check_first_order(const Problem& problem, const GradcheckOptions& options, const std::string& subject) {
  return FirstOrder(problem, options, subject).run();
}

}  // namespace weft::checker
