#include "weft/kernels/cuda/hand_written.h"
#include "weft/kernels/schedule.h"
#include "weft/linalg/backends.h"
#include "weft/linalg/cuda/row_trace.h"
#include "weft/linalg/row_order_source.h"

namespace weft::linalg::cuda {

std::unique_ptr<Executable> prepare_row_order(const Signature& signature) {
  constexpr int kThreads = 128;
  const Matrices orders(signature.outputs[0].layout);
  const RowTrace trace{orders.count, static_cast<int>(orders.rows),
                       static_cast<int>(signature.inputs[0].sizes().back()), signature.attributes[0] != 0};
  const int64_t blocks = kernels::ceil_div(orders.count * orders.rows, kThreads);
  return kernels::cuda::prepare_kernel(signature, {embedded::kRowOrder, "trace_rows", "RowTrace", blocks, kThreads},
                                       trace);
}

}  // namespace weft::linalg::cuda
