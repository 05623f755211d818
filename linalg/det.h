#pragma once

#include "weft/core/tensor.h"

namespace weft::linalg {

// One value for each square matrix. Its first two derivatives are right at singular matrices too.
Tensor det(const Tensor& a);

// Each has the batch's shape.
struct SignAndLog {
  // Of magnitude 1, or 0 for a singular matrix.
  Tensor sign;
  Tensor logabsdet;
};

// The determinant as sign * exp(logabsdet), which does not overflow.
SignAndLog slogdet(const Tensor& a);

}  // namespace weft::linalg
