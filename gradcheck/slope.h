#pragma once

// Judges one claimed derivative of a function of one real number, by differences over a ladder of shrinking steps.

#include <functional>

#include "weft/gradcheck/gradcheck.h"

namespace weft::checker {

struct Claim {
  double slope;
  // f(step) - f(0), or NaN where f is not defined.
  std::function<double(double step)> change;
  double largest_step, smallest_step;
  // How far rounding alone may move a change.
  double rounding;
  // The same if the function worked with values near 1, as one that does not change at all may have.
  double hidden_rounding;
  // The size of the slopes around this one, against which it counts as measured.
  double scale;
  double rtol;
  // An estimate with less error than this that agrees ends the search.
  double good_enough;
  // A difference this small is no fault, however exact the estimate.
  double forgiven;
};

struct Finding {
  // kRight, kWrong, kKink or kImprecise.
  Verdict verdict;
  double slope, error;
  // The one-sided slopes, for a kink.
  double below = 0, above = 0;
};

Finding judge(const Claim& claim);

}  // namespace weft::checker
