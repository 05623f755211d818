#include "weft/linalg/lu.h"

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/linalg/lu_backends.h"

namespace weft::linalg {
namespace {

constexpr PerDevice kLu("lu_factor", cpu::prepare_eigen_lu, WEFT_IF_CUDA(cuda::prepare_cusolver_lu));

LuFactorsAndInfo factor(const char* op, const Tensor& a) {
  check_defined(op, a);
  if (a.dim() < 2 || a.size(-1) != a.size(-2)) fail(op, "expected square matrices, but the shape is ", a.sizes());
  if (a.dtype() < kFloat32) fail(op, "is not defined for ", a.dtype());
  Shape strides = contiguous_strides(a.sizes());
  std::swap(strides[a.dim() - 2], strides[a.dim() - 1]);
  LuFactorsAndInfo result{allocate(op, a.sizes(), strides, a.dtype(), a.device()),
                          allocate(op, a.sizes().slice(0, a.dim() - 1), kInt32, a.device()),
                          allocate(op, a.sizes().slice(0, a.dim() - 2), kInt32, a.device())};
  if (a.numel() == 0) {
    kernels::fill(result.info, 0);
  } else {
    kernels::copy(result.lu, a);
    submit({kLu, {result.lu}, {result.lu, result.pivots, result.info}});
  }
  // Leaving the result off the tape would make a loss's gradient silently incomplete.
  autograd::derived(op, result.lu, a,
                    [op](const Tensor&) -> Tensor { fail(op, "has no gradient; detach() its input"); });
  return result;
}

}  // namespace

LuFactorsAndInfo lu_factor_ex(const Tensor& a) { return factor("lu_factor_ex", a); }

LuFactors lu_factor(const Tensor& a) {
  auto [lu, pivots, info] = factor("lu_factor", a);
  const std::vector<int32_t> zero_pivots = info.to_vector<int32_t>();
  for (size_t matrix = 0; matrix < zero_pivots.size(); ++matrix) {
    if (zero_pivots[matrix] != 0)
      fail("lu_factor", "matrix ", matrix, " is singular: pivot ", zero_pivots[matrix], " is zero");
  }
  return {std::move(lu), std::move(pivots)};
}

}  // namespace weft::linalg
