#include "weft/linalg/triangular.h"

#include <utility>

#include "weft/kernels/basic.h"
#include "weft/linalg/backends.h"
#include "weft/linalg/matrices.h"

namespace weft::linalg {
namespace {

constexpr PerDevice kTriangular("solve_triangular", cpu::prepare_triangular, WEFT_IF_CUDA(cuda::prepare_triangular));

Tensor solve_left(const Tensor& a, const Tensor& b, const Shape& batch, bool upper, bool unit) {
  // cuBLAS solves a large system faster for columns that are contiguous.
  Tensor x = a.device().is_cuda() && b.size(-2) >= 512
                 ? allocate_column_major(kTriangular.name(), over_batch(a, batch), b.size(-2), b.size(-1))
                 : allocate(kTriangular.name(), batch + matrix_shape(b), a.dtype(), a.device());
  kernels::copy(x, b);
  substitute(a, x, {.upper = upper, .unitriangular = unit});
  if (!autograd::tracks({a, b})) return x;
  autograd::record(kTriangular.name(), {x}, {a, b},
                   [a = Saved(a), x = Saved::output(x), upper, unit](Backward& backward) {
                     const Tensor& grad = backward.grad();
                     const Tensor grad_b = solve_left(adjoint(*a), grad, batch_of(grad), !upper, unit);
                     backward.give(1, grad_b);
                     if (!backward.needs(0)) return;
                     const Tensor whole = product(-grad_b, adjoint(*x));
                     backward.give(0, upper ? triu(whole, unit ? 1 : 0) : tril(whole, unit ? -1 : 0));
                   });
  return x;
}

}  // namespace

void substitute(const Tensor& a, const Tensor& x, TriangularOptions options) {
  if (x.numel() == 0) return;
  const Matrices given(a.layout());
  const bool is_usable = given.is_usable() && std::in_range<int32_t>(given.leading);
  const Tensor triangles = over_batch(is_usable ? a : kernels::packed(a), batch_of(x));
  submit({kTriangular, {triangles, x}, {x}, {options.upper, options.unitriangular}});
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, TriangularOptions options) {
  const auto [upper, left, unit] = options;
  check_square(kTriangular.name(), a);
  const Shape batch = check_system(kTriangular.name(), a, b, left);
  return left ? solve_left(a, b, batch, upper, unit) : solve_left(a.mT(), b.mT(), batch, !upper, unit).mT();
}

}  // namespace weft::linalg
