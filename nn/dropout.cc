#include "weft/nn/dropout.h"

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/kernels/random.h"
#include "weft/nn/activation.h"

namespace weft::nn {
namespace {

// Scalars: the generator's counter, p and the scale.
constexpr kernels::Formula kDropout("dropout", [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  const kernels::Expr x = b.load(0);
  b.store(0, where(draw_uniform(b, kFloat32) < b.scalar(1, kFloat32), 0, x * b.scalar(2, x.dtype())));
});

}  // namespace

Tensor drop(const Tensor& x, double p, int64_t counter) {
  Tensor out = allocate_like(x, x.dtype());
  submit({kDropout, {x}, {out}, {}, {counter, p, dropout_scale(p)}});
  return autograd::derived("dropout", std::move(out), x, [=](const Tensor& grad) { return drop(grad, p, counter); });
}

void check_dropout_probability(const char* op, double p) {
  if (!(p >= 0 && p <= 1)) fail(op, "the dropout probability must be from 0 to 1, but is ", p);
}

Tensor dropout(const Tensor& x, double p, bool training, const Generator& generator) {
  check_floating("dropout", x);
  check_dropout_probability("dropout", p);
  return training && p > 0 ? drop(x, p, generator.reserve(x.numel())) : x;
}

}  // namespace weft::nn
