#include "weft/kernels/sort.h"

#include <array>

#include "weft/core/tensor_factory.h"
#include "weft/kernels/expr.h"

namespace weft::kernels {

SortOrder sort_order(DType dtype, bool descending) {
  SortOrder order{.sign_bit = dtype <= kUInt8 ? 0 : 1ULL << (8 * itemsize(dtype) - 1),
                  .reversal = descending ? ~0ULL : 0};
  std::array<unsigned long long, 2> infinity{};
  if (is_floating(dtype)) Scalar(kInfinity).write(dtype, infinity.data());
  order.infinity_bits = infinity[0];
  return order;
}

SortedRows sort_rows(const Tensor& rows, int64_t kept, bool descending) {
  return (rows.device().is_cpu() ? cpu::sort_rows : WEFT_IF_CUDA(cuda::sort_rows))(rows, kept, descending);
}

Tensor argsort_random(const Tensor& keys) {
  const Tensor row = alias(keys, {{1, keys.numel()}, {keys.numel(), 1}, keys.layout().offset});
  const Tensor positions = keys.device().is_cpu() ? cpu::sort_rows(row, keys.numel(), false).positions
                                                  : WEFT_IF_CUDA(cuda::argsort_random)(row);
  return alias(positions, {keys.sizes(), {1}});
}

}  // namespace weft::kernels
