#include "weft/autograd/tape.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/reduce.h"
#include "weft/ops/reduction.h"

namespace weft {
namespace {

using autograd::Saved;
using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

// An infinite input makes its whole row NaN.
Expr normalizer(const Expr& x) { return where(amax(x) == kernels::kInfinity, kernels::kNaN, sum_exp(x)); }

constexpr Formula kSoftmax("softmax", [](Builder& b) {
  const Expr x = Reduction::first_input(b);
  b.store(0, exp(x - exp_shift(x)) * (1 / normalizer(x)));
});

constexpr Formula kLogSoftmax("log_softmax", [](Builder& b) {
  const Expr x = Reduction::first_input(b);
  b.store(0, x - exp_shift(x) - log(normalizer(x)));
});

constexpr Formula kLogSumExp("logsumexp", [](Builder& b) {
  const Expr x = cast(Reduction::first_input(b), b.output(0).dtype);
  b.store_kept(0, log(sum_exp(x)) + exp_shift(x));
});

// Each is written once for Exprs and Tensors, given a way to sum over the dimension.
constexpr auto kSoftmaxGradient = [](const auto& out, const auto& grad, const auto& total) {
  return out * (grad - total(grad * out));
};
constexpr auto kLogSoftmaxGradient = [](const auto& out, const auto& grad, const auto& total) {
  return grad - exp(out) * total(grad);
};

template <auto kGradient>
constexpr Formula kBackward("softmax_backward", [](Builder& b) {
  const Expr out = Reduction::first_input(b);
  b.store(0, kGradient(out, b.load(1), kernels::sum));
});

template <auto kGradient>
Tensor normalize(const Formula& forward, const Tensor& x, int64_t dim) {
  check_floating(forward.name(), x);
  const DimMask mask = Dims(dim).mask(forward.name(), x.dim());
  Tensor out = allocate_like(x, x.dtype());
  submit({forward, {x}, {out}, {mask}});
  if (!autograd::tracks({x})) return out;
  autograd::record(forward.name(), {out}, {x}, [dim, mask, saved = Saved::output(out)](const Tensor& grad) {
    const Tensor out = *saved;
    if (is_grad_enabled()) return kGradient(out, grad, [&](const Tensor& terms) { return terms.sum(dim, true); });
    Tensor result = allocate_like(out, out.dtype());
    submit({kBackward<kGradient>, {out, grad}, {result}, {mask}});
    return result;
  });
  return out;
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim) { return normalize<kSoftmaxGradient>(kSoftmax, x, dim); }

Tensor log_softmax(const Tensor& x, int64_t dim) { return normalize<kLogSoftmaxGradient>(kLogSoftmax, x, dim); }

Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim) {
  check_not_complex("logsumexp", x);
  const Reduction r("logsumexp", x, dims, keepdim);
  Tensor out = r.run(kLogSumExp, x, is_floating(x.dtype()) ? x.dtype() : kFloat32);
  if (!autograd::tracks({x})) return out;
  autograd::record("logsumexp", {out}, {x}, [r, x = Saved(x), out = Saved::output(out)](const Tensor& grad) {
    // A result rounded to a half type is too coarse to subtract from x.
    const Tensor total = is_half(grad.dtype()) ? logsumexp((*x).to(kFloat32), r.dims(), true) : r.kept(*out);
    return r.kept(grad) * exp(*x - total);
  });
  return out;
}

}  // namespace weft
