#include "weft/linalg/lu_backends.h"

#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/linalg/backends.h"
#include "weft/linalg/batched/batched_lu.h"
#include "weft/linalg/matrices.h"
#include "weft/linalg/pivots.h"
#include "weft/linalg/triangular.h"

namespace weft::linalg {
namespace {

constexpr PerDevice kLu("lu_factor", cpu::prepare_lu, WEFT_IF_CUDA(cuda::prepare_lu));

// Inputs: the matrices, and their last pivots, which become NaN where a matrix has one.
constexpr kernels::Formula kKeepNan("keep_nan", [](kernels::Builder& b) {
  const int rank = b.input(0).sizes().size();
  b.iterate(b.input(0).sizes(), all_dims(rank) & ~all_dims(rank - 2));
  const kernels::Expr has_nan = sum(cast(isnan(b.load(0)), kInt32)) > 0;
  b.store_kept(0, where(has_nan, kernels::kNaN, b.load_kept(1)));
});

void solve_by_substitution(const Tensor& lu, const Tensor& pivots, const Tensor& b, const Tensor& x, bool adjoint) {
  if (!adjoint) {
    permute_rows_into(x, b, pivots, /*inverse=*/false);
    substitute(lu, x, {.upper = false, .unitriangular = true});
    return substitute(lu, x, {.upper = true});
  }
  // A^H x = b is A^T conj(x) = conj(b), which needs no conjugate of the factors.
  const Tensor conjugate = allocate_like(x, x.dtype()), transposed = lu.detach().mT();
  kernels::copy(conjugate, conj(b.detach()));
  substitute(transposed, conjugate, {.upper = false});
  substitute(transposed, conjugate, {.upper = true, .unitriangular = true});
  permute_rows_into(x, conj(conjugate), pivots, /*inverse=*/true);
}

}  // namespace

void factor_lu(const Tensor& a, const LuFactorsAndInfo& out) {
  batched::should_factor(a) ? batched::factor(a, out.lu, out.pivots, out.info) : factor_lu_generally(a, out);
}

void solve_with_lu(const Tensor& lu, const Tensor& pivots, const Tensor& b, const Tensor& x, bool adjoint) {
  (batched::should_solve(lu) ? batched::solve : solve_by_substitution)(lu, pivots, b, x, adjoint);
}

void factor_lu_generally(const Tensor& a, const LuFactorsAndInfo& out) {
  kernels::copy(out.lu, a);
  submit({kLu, {out.lu}, {out.lu, out.pivots, out.info}});
  if (a.device().is_cpu()) return;
  // cuSOLVER can turn a matrix with a NaN into finite factors.
  const int64_t last = std::min(a.size(-2), a.size(-1)) - 1;
  const Tensor pivot = out.lu.detach().select(-1, last).select(-1, last);
  submit({kKeepNan, {a, pivot}, {pivot}});
}

}  // namespace weft::linalg
