#include "weft/optim/clip.h"

#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"
#include "weft/optim/gradients.h"

namespace weft::optim {
namespace {

// From the partial sums of squares to the norm, and to the factor that clips it.
constexpr kernels::Formula kClipFactor("clip_factor", [](kernels::Builder& b) {
  b.iterate(b.input(0).sizes(), 1);
  const kernels::Expr norm = sqrt(sum(b.load(0)));
  b.store_kept(0, norm);
  b.store_kept(1, minimum(b.scalar(0, kFloat64) / (norm + 1e-6), 1));
});

}  // namespace

Tensor clip_grad_norm_(List<Tensor> parameters, double max_norm) {
  constexpr const char* kOp = "clip_grad_norm_";
  if (!(max_norm >= 0)) fail(kOp, "max_norm must not be negative, but is ", max_norm);
  const Gradients grads(kOp, parameters);
  if (grads.tensors().empty()) return zeros({}, {.device = parameters.empty() ? kCpu : parameters[0].device()});
  DType dtype = kFloat32;
  for (const Tensor& grad : grads.tensors()) dtype = promote_types(dtype, grad.dtype());
  const Tensor squares = grads.partial_squares();
  Tensor norm = allocate(kOp, {}, dtype, squares.device());
  // The factor for a huge gradient is too small for float32.
  const Tensor factor = allocate(kOp, {}, kFloat64, squares.device());
  submit({kClipFactor, {squares}, {norm, factor}, {}, {max_norm}});
  grads.multiply(factor);
  return norm;
}

}  // namespace weft::optim
