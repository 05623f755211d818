#include "weft/gradcheck/patterns.h"

#include <format>

#include "weft/gradcheck/probe.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/rearrange.h"
#include "weft/ops/reduce.h"

namespace weft::checker {
namespace {

// The numeric values come from single differences.
constexpr double kRough = 2e-5;

Tensor measured_part(const Tensor& values, const Tensor& numeric) { return where(isfinite(numeric), values, 0); }

int64_t count_misses(const Tensor& values, const Tensor& numeric) {
  const Tensor allowed = kRough * (abs(numeric) + 0.01 * abs(measured_part(numeric, numeric)).amax());
  return (isfinite(numeric) & ~(abs(values - numeric) <= allowed)).sum().item<int64_t>();
}

std::string likely_slip(const Evidence& e) {
  const auto explains = [&](const Tensor& values) { return count_misses(values, e.numeric) == 0; };
  const Tensor analytic = measured_part(e.analytic, e.numeric), numeric = measured_part(e.numeric, e.numeric);
  if (!isfinite(analytic).all().item<bool>())
    return "The tape's gradient is not finite, though the function is smooth here.";
  if (!analytic.any().item<bool>())
    return "The tape gives only zeros: a gradient is missing, or the input is detached.";
  if (equal(e.analytic, e.for_other_weights)) return "It ignores the incoming gradient.";
  const Tensor& jacobian = e.analytic_jacobian;
  if (jacobian.defined() && count_misses(jacobian, e.numeric_jacobian) == 0)
    return "Each output alone gets the right gradient, so it is not linear in the incoming one, or mistakes its "
           "strides.";
  if (explains(-analytic)) return "The sign is wrong.";

  const Tensor gradient = from_coordinates(e.analytic, e.model);
  const auto explained_by = [&](const Tensor& tensor) { return explains(coordinates_of(tensor).to(numeric.device())); };
  if (is_complex(gradient.dtype()) &&
      (explained_by(conj(gradient)) || explained_by(conj(from_coordinates(e.for_conjugate_weights, e.model)))))
    return "A conjugate is missing, or one too many is taken.";
  const auto factor = (square(analytic).sum() / (analytic * numeric).sum()).item<double>();
  // Any one number is a multiple of any other.
  if ((numeric != 0).sum().item<int64_t>() > 1 && explains(analytic / factor))
    return std::format("It is {:.6g} times the right one throughout: a constant factor is wrong.", factor);
  if (gradient.dim() >= 2) {
    const Shape swapped = gradient.mT().sizes();
    if (explained_by(gradient.mT()) || explained_by(gradient.reshape(swapped).mT()))
      return "It is the transpose of the right one.";
  }
  for (int dim = 0; dim < gradient.dim(); ++dim) {
    if (explained_by(flip(gradient, {dim}))) return std::format("It is reversed along dimension {}.", dim);
  }
  if (jacobian.defined() && jacobian.size(0) == jacobian.size(1) && count_misses(jacobian.t(), e.numeric_jacobian) == 0)
    return "The Jacobian is transposed: the backward pass applies the forward map, rather than its transpose.";
  return "";
}

}  // namespace

std::string describe_pattern(const Evidence& evidence) {
  const auto measured = isfinite(evidence.numeric).sum().item<int64_t>();
  const int64_t misses = count_misses(evidence.analytic, evidence.numeric);
  if (misses == 0) return "The error is small beside the other values.";
  const std::string slip = likely_slip(evidence);
  return std::format("It is wrong in {} of {} {}values.{}{}", misses, measured,
                     measured < evidence.numeric.numel() ? "sampled " : "", slip.empty() ? "" : " ", slip);
}

}  // namespace weft::checker
