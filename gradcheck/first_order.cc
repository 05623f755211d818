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

// The sum of the outputs whose weights level them.
constexpr size_t kLevelled = 2;

struct Suspect {
  int64_t coordinate;
  // One coordinate of the outputs, or else the weighted sum of that number.
  std::optional<int64_t> output;
  size_t sum;
  double claimed;
  // The largest slope of that output.
  std::optional<double> scale;
};

struct Charge {
  Suspect suspect;
  Finding finding;
};

int severity(Verdict verdict) { return verdict == kWrong ? 3 : verdict == kKink ? 2 : verdict == kImprecise ? 1 : 0; }

double largest_of(const Tensor& vector) { return number(abs(finite_part(vector)).amax()); }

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
    weights_[kLevelled] = levelling_weights();
    Tensors again;
    probe_.with_pullback([&](const Probe::Pullback& pull) {
      for (size_t sum = 0; sum < weights_.size() && weights_[sum].defined(); ++sum)
        gradients_[sum] = flat(pull(weights_[sum], sum == 1));
      again = flat(pull(weights_[0], false));
    });
    double steepest = 0;
    for (const Tensor& gradient : again) steepest = std::max(steepest, gradient.numel() > 0 ? largest_of(gradient) : 0);
    GradcheckResult worst{true, concat("the ", subject_, " agrees with finite differences"), kRight};
    for (size_t v = 0; v < variables().size() && worst.verdict != kWrong; ++v) {
      if (probe_.origin(v).numel() == 0) continue;
      if (const auto at = first_difference(again[v], gradients_[0][v], steepest))
        return failure(kNondeterministic, concat("two backward passes from the same values give ", name_of(v, *at),
                                                 " different gradients"));
      if (GradcheckResult result = check_variable(v); severity(result.verdict) > severity(worst.verdict))
        worst = std::move(result);
    }
    if (worst.passed && !probe_.is_connected() && !probe_.problem().source_scale)
      return failure(kNothingChecked,
                     "no output depends on any input that requires a gradient; use the function's arguments, not "
                     "captured tensors");
    if (worst.verdict == kKink && !is_exact_)
      return failure(kImprecise, "float32 cannot tell a kink from rounding; use float64");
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

  // Atomic additions in another order do not count. They err by a little of `scale`, however small their sum.
  std::optional<int64_t> first_difference(const Tensor& a, const Tensor& b, double scale) const {
    const double largest = std::max({scale, largest_of(probe_.values()), probe_.problem().source_scale.value_or(0)});
    const Tensor differs = ~(isclose(a, b, {0, 1e4 * probe_.epsilon() * largest, true}) &
                             isclose(a, b, {rtol_, 1e7 * probe_.epsilon(), true}));
    return differs.any().item<bool>() ? std::optional(differs.argmax().item<int64_t>()) : std::nullopt;
  }

  // Weights under which every output counts alike; undefined if they nearly do already.
  Tensor levelling_weights() {
    Tensor slopes = zeros_like(probe_.values());
    for (size_t v = 0; v < variables().size(); ++v) {
      if (probe_.origin(v).numel() == 0) continue;
      const Inspector inspector(probe_, v, rtol_);
      slopes = maximum(
          slopes, inspector.sensitivities(random_weights(inspector.size(), device(), generator_) * inspector.reach()));
    }
    const Tensor sizes = maximum(slopes, abs(probe_.values()) + probe_.problem().source_scale.value_or(0));
    const Tensor weights = finite_part(where(slopes > 0, weights_[0] / sizes, 0));
    return largest_of(weights) * largest_of(where(slopes > 0, sizes, 0)) > 100 ? weights : Tensor();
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
    if (!probe_.bypassed().empty())
      return failure(kNothingChecked,
                     concat("the function uses ", probe_.bypassed(),
                            " as captured, not as its argument; use the argument, or list it under `parameters`"));
    if (probe_.epsilon() > 1e-6)
      return failure(kImprecise, "finite differences mean nothing in a half type; use float64");
    for (int run = 0; run < 2; ++run) {
      if (const auto at = first_difference(values + probe_.change_at(0, probe_.origin(0)), values, 0))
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
    for (size_t next = 0; next < weights_.size() && weights_[next].defined() && projected.verdict == kRight; ++next) {
      const Tensor drawn = random_weights(inspector.size(), device(), generator_) * inspector.reach();
      const Finding finding = inspector.along(drawn, weights_[next], gradients_[next][v]);
      // Levelling magnifies noise and kinks too, so only a clear miss counts.
      if (next != kLevelled || finding.verdict == kWrong)
        std::tie(sum, direction, projected) = std::tie(next, drawn, finding);
    }
    const bool has_failed = projected.verdict != kRight;
    if (!has_failed && !options_.full) return {true, "", kRight};

    const bool screens = options_.full || std::max(inspector.size(), outputs_) <= kMostScreened;
    Evidence evidence{variables()[v].given, gradients_[sum][v], {}, gradients_[sum == 0 ? 1 : 0][v]};
    std::vector<Suspect> suspects;
    if (screens) {
      suspects = screen(v, inspector, sum, has_failed, evidence);
      // Differences that rounding has swallowed agree with a gradient of zeros.
      if (projected.verdict == kImprecise && suspects.empty()) suspects = {{0, {}, sum, number(evidence.analytic[0])}};
    } else {
      const int64_t coordinate = inspector.blame(direction, weights_[sum], evidence.analytic);
      suspects = {{coordinate, {}, sum, number(evidence.analytic[coordinate])}};
    }
    const Charge charge = examine(inspector, suspects, largest_of(evidence.analytic));
    if (charge.finding.verdict == kWrong)
      return failure(kWrong, concat(describe(v, charge), ' ', pattern_of(v, inspector, sum, charge, evidence)));
    if (charge.finding.verdict != kRight) return failure(charge.finding.verdict, describe(v, charge));

    if (screens || sum == kLevelled) return {true, "", kRight};
    return check_together(v, inspector, sum, direction);
  }

  // No one coordinate is at fault, but together they may be. Moving each in proportion to itself stays clear of a pole.
  GradcheckResult check_together(size_t v, const Inspector& inspector, size_t sum, const Tensor& failed) const {
    const Tensor &origin = probe_.origin(v), &gradient = gradients_[sum][v];
    const Tensor direction = finite_part(where(origin == 0, failed, failed / inspector.reach() * abs(origin)));
    const Finding finding = inspector.along(direction, weights_[sum], gradient);
    const Tensor terms = where(direction == 0, 0, direction * gradient);
    const double claimed = number(terms.sum()), forgiven = rtol_ * number(abs(terms).sum());
    if (finding.verdict == kRight || std::abs(claimed - finding.slope) + finding.error <= forgiven)
      return {true, "", kRight};
    if (finding.verdict != kWrong)
      return failure(finding.verdict,
                     concat("the slope along ", variables()[v].name,
                            " cannot be measured: it has too many kinks, or too much rounding. Use smaller tensors."));
    return failure(kWrong, std::format("the {} of {} is wrong along a random direction: the tape gives {:.10g}, and "
                                       "finite differences give {:.10g}.",
                                       subject_, variables()[v].name, claimed, finding.slope));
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
      return std::isfinite(claimed) ? Suspect{coordinate, output, sum, claimed, number(largest[output])}
                                    : for_sum(coordinate);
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
                       suspect.claimed, scale, suspect.scale.value_or(scale));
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
      const double scale = largest_of(evidence.analytic);
      for (const int64_t i : randint(0, inspector.size(), {kSampled}, {}, generator_).to_vector<int64_t>())
        evidence.numeric[i].fill_(inspector.at(i, weights_[sum], number(evidence.analytic[i]), scale, scale).slope);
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
  std::array<Tensor, 3> weights_;
  // For each of the weights, by variable.
  std::array<Tensors, 3> gradients_;
  Tensors jacobians_;
};

}  // namespace

GradcheckResult check_first_order(const Problem& problem, const GradcheckOptions& options, const std::string& subject) {
  return FirstOrder(problem, options, subject).run();
}

}  // namespace weft::checker
