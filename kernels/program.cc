#include "weft/kernels/program.h"

#include <limits>

namespace weft::kernels {

Scalar identity_of(Op reduction, DType dtype) {
  if (reduction == Op::kSum) return 0;
  if (reduction == Op::kProd) return 1;
  const bool lowest = reduction != Op::kMin;
  if (is_floating(dtype)) return (lowest ? -1 : 1) * std::numeric_limits<double>::infinity();
  const int64_t highest = dtype == kInt32 ? std::numeric_limits<int32_t>::max() : std::numeric_limits<int64_t>::max();
  return lowest ? -highest - 1 : highest;
}

}  // namespace weft::kernels
