#pragma once

#include "weft/core/tensor.h"

namespace weft::linalg {

// With k = min(m, n), Q has k columns, or m, or is left empty.
enum class QrMode : uint8_t { kReduced, kComplete, kR };

// (..., m, k) and (..., k, n), or for kComplete (..., m, m) and (..., m, n).
struct QrFactors {
  // Orthonormal columns.
  Tensor q;
  // Upper triangular, with a real diagonal of either sign.
  Tensor r;
};

// a = q @ r. The gradient needs the first k columns of A to be independent, and a complete Q to have only k.
QrFactors qr(const Tensor& a, QrMode mode = QrMode::kReduced);

}  // namespace weft::linalg
