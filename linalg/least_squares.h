#pragma once

#include <optional>

#include "weft/linalg/solve.h"

namespace weft::linalg {

// Singular values up to max(atol, rtol * the largest) count as zero.
struct PinvOptions {
  double atol = 0;
  // By default max(m, n) times the dtype's epsilon, or 0 if atol is given.
  std::optional<double> rtol;
};

// The pseudoinverse. The gradient is for changes of A that keep its rank.
Tensor pinv(const Tensor& a, PinvOptions options = {});

// The shortest X that minimizes |A X - B|, where B is as for solve(). Without `rcond` it uses QR, and throws unless A
// has full rank, and so waits for a GPU. With it, it takes any A, as pinv(a, {.rtol = rcond}) does.
Tensor lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond = {});
// The QR form without the check or the wait.
ResultAndInfo lstsq_ex(const Tensor& a, const Tensor& b);

}  // namespace weft::linalg
