#include <cmath>

#include "weft/autograd/modes.h"
#include "weft/core/generator.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/expr.h"
#include "weft/nn/attention_problem.h"
#include "weft/nn/dropout.h"
#include "weft/ops/autocast.h"
#include "weft/ops/copy.h"
#include "weft/ops/creation.h"
#include "weft/ops/matmul.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/rearrange.h"
#include "weft/ops/reduce.h"

namespace weft::nn {
namespace {

using kernels::kInfinity;

constexpr const char* kOp = "scaled_dot_product_attention";

// left @ right, where each head of `right` serves a run of left's.
Tensor product_by_heads(const Tensor& left, const Tensor& right) {
  if (left.size(-3) == right.size(-3)) return matmul(left, right);
  const Shape runs = left.sizes()
                         .with(left.dim() - 3, right.size(-3))
                         .with(left.dim() - 2, left.size(-3) / right.size(-3) * left.size(-2));
  return matmul(left.reshape(runs), right).reshape(left.sizes().with(left.dim() - 1, right.size(-1)));
}

Tensor bias_for(const Tensor& mask, const Attention& attention) {
  check_same_device(kOp, attention.query, mask);
  if (!broadcasts_to(mask.sizes(), attention.score_sizes()))
    fail(kOp, "a mask of shape ", mask.sizes(), " does not broadcast to scores of shape ", attention.score_sizes());
  if (mask.dtype() == kBool) return where(mask, zeros({}, attention.query.options()), -kInfinity);
  check_floating(kOp, mask);
  return mask;
}

// The three tensors over one set of leading dimensions, with a dimension for heads.
std::array<Tensor, 3> lined_up(std::array<Tensor, 3> tensors) {
  const auto& [query, key, value] = tensors;
  const auto refuse = [&, sizes = std::array{query.sizes(), key.sizes(), value.sizes()}] {
    fail(kOp, "query ", sizes[0], ", key ", sizes[1], " and value ", sizes[2], " do not fit each other");
  };
  Shape batch;
  for (Tensor& tensor : tensors) {
    if (tensor.dim() < 2) refuse();
    if (tensor.dim() == 2) tensor = tensor.unsqueeze(0);
    batch = broadcast_shapes(kOp, batch, tensor.sizes().slice(0, tensor.dim() - 3));
  }
  const int64_t key_heads = key.size(-3) == 1 ? value.size(-3) : key.size(-3);
  const int64_t heads = query.size(-3) == 1 ? key_heads : query.size(-3);
  if (query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2) ||
      (value.size(-3) != key_heads && value.size(-3) != 1) ||
      (heads != key_heads && (key_heads == 0 || heads % key_heads != 0)))
    refuse();
  for (Tensor& tensor : tensors) {
    const Shape sizes = batch + Shape{&tensor == &query ? heads : key_heads, tensor.size(-2), tensor.size(-1)};
    if (sizes != tensor.sizes()) tensor = tensor.expand(sizes);
  }
  return tensors;
}

}  // namespace

Shape Attention::strides_like(const Tensor& model, const Shape& sizes) {
  Shape order = model.layout().memory_order();
  std::ranges::stable_partition(order, [&](int64_t dim) { return dim != model.dim() - 1; });
  return ordered_strides(sizes, order);
}

Tensor composed_attention(const Attention& a, const Tensor& kept) {
  const Autocast off(std::nullopt);
  const DType wide = kernels::compute_type(a.query.dtype());
  Tensor scores = product_by_heads(a.query.to(wide) * a.scale, a.key.to(wide).mT()), is_blind;
  if (a.bias.defined()) scores = scores + a.bias.to(wide);
  if (a.is_causal)
    scores = where(tril(ones({a.query.size(-2), a.key.size(-2)}, {kBool, scores.device()})), scores, -kInfinity);
  if (a.bias.defined()) {
    is_blind = (scores == -kInfinity).all(-1, true);
    scores = where(is_blind, 0, scores);
  }
  Tensor weights = softmax(scores, -1);
  if (a.dropout_p > 0)
    weights = kept.defined() ? where(kept > 0, weights * dropout_scale(a.dropout_p), 0)
                             : drop(weights, a.dropout_p, a.counter);
  Tensor out = product_by_heads(weights, a.value.to(wide));
  if (is_blind.defined()) out = where(is_blind, 0, out);
  return to_layout(out, a.query.dtype(), Attention::strides_like(a.query, out.sizes()));
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  check_floating(kOp, query);
  const auto [q, k, v] = lined_up({autocast(kOp, query), autocast(kOp, key), autocast(kOp, value)});
  check_same_kind(kOp, q, k);
  check_same_kind(kOp, q, v);
  check_dropout_probability(kOp, options.dropout_p);
  const double scale = options.scale.value_or(1 / std::sqrt(std::max<int64_t>(q.size(-1), 1)));
  if (!std::isfinite(scale)) fail(kOp, "the scale must be finite, but is ", scale);
  Attention attention{q, k, v, {}, options.is_causal, scale, options.dropout_p};
  if (options.mask.defined()) attention.bias = bias_for(options.mask, attention);
  if (options.dropout_p > 0) attention.counter = Generator::global().reserve(attention.score_sizes().product());
  const Tensor out = suits_flash_attention(attention) ? flash_attention(attention) : composed_attention(attention);
  return std::max({query.dim(), key.dim(), value.dim()}) == 2 ? out.squeeze(0) : out;
}

}  // namespace weft::nn
