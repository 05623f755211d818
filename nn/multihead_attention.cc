#include "weft/nn/multihead_attention.h"

#include "weft/core/tensor_factory.h"
#include "weft/kernels/expr.h"
#include "weft/nn/attention.h"
#include "weft/nn/dropout.h"
#include "weft/nn/init.h"
#include "weft/ops/creation.h"
#include "weft/ops/matmul.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/views.h"

namespace weft::nn {
namespace {

constexpr const char* kOp = "MultiheadAttention";

// One mask to add to scores of these sizes, (N, heads, queries, keys); undefined if there is none.
Tensor combined(const AttentionMasks& masks, const Shape& scores, bool is_batched) {
  Tensor total;
  const auto add = [&](const char* name, const Tensor& mask, const Shape& wanted, const Shape& viewed) {
    if (mask.sizes() != wanted) fail(kOp, name, " should have shape ", wanted, ", but has ", mask.sizes());
    if (mask.dtype() != kBool) check_floating(kOp, mask);
    const Tensor term = (mask.dtype() == kBool ? where(mask, -kernels::kInfinity, 0) : mask).reshape(viewed);
    total = total.defined() ? total + term : term;
  };
  if (const Tensor& mask = masks.key_padding_mask; mask.defined())
    add("key_padding_mask", mask, is_batched ? Shape{scores[0], scores[3]} : Shape{scores[3]},
        {scores[0], 1, 1, scores[3]});
  if (const Tensor& mask = masks.attn_mask; mask.defined()) {
    const Shape plane = scores.slice(2, 4);
    add("attn_mask", mask, mask.dim() == 3 ? Shape{scores[0] * scores[1]} + plane : plane,
        mask.dim() == 3 ? scores : plane);
  }
  return total;
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t width, int64_t heads, MultiheadAttentionOptions options)
    : out_proj(width, width, {options.bias}), heads_(heads), options_(options) {
  if (heads < 1 || width % heads != 0) fail(kOp, "width ", width, " does not divide into ", heads, " heads");
  check_dropout_probability(kOp, options.dropout);
  const auto weight = [](int64_t rows, int64_t columns) {
    return init::xavier_uniform_(empty({rows, columns})).requires_grad_();
  };
  if (options.kdim.value_or(width) == width && options.vdim.value_or(width) == width) {
    in_proj_weight = weight(3 * width, width);
  } else {
    q_proj_weight = weight(width, width);
    k_proj_weight = weight(width, options.kdim.value_or(width));
    v_proj_weight = weight(width, options.vdim.value_or(width));
  }
  if (!options.bias) return;
  in_proj_bias = zeros({3 * width}, {.requires_grad = true});
  init::zeros_(out_proj.bias);
}

void MultiheadAttention::list(Members& members) {
  members.parameter("in_proj_weight", in_proj_weight);
  members.parameter("q_proj_weight", q_proj_weight);
  members.parameter("k_proj_weight", k_proj_weight);
  members.parameter("v_proj_weight", v_proj_weight);
  members.parameter("in_proj_bias", in_proj_bias);
  members.module("out_proj", out_proj);
}

Tensor MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const AttentionMasks& masks) {
  return between_hooks(query, [&](const Tensor& input) {
    return attend(input, key.is_same(query) ? input : key, value.is_same(query) ? input : value, masks);
  });
}

std::vector<Tensor> MultiheadAttention::project(const Tensor& query, const Tensor& key, const Tensor& value) const {
  if (in_proj_weight.defined() && query.is_same(key) && query.is_same(value))
    return chunk(linear(query, in_proj_weight, in_proj_bias), 3, -1);
  const std::vector<Tensor> weights =
      in_proj_weight.defined() ? chunk(in_proj_weight, 3) : std::vector{q_proj_weight, k_proj_weight, v_proj_weight};
  const std::vector<Tensor> biases = in_proj_bias.defined() ? chunk(in_proj_bias, 3) : std::vector<Tensor>(3);
  return {linear(query, weights[0], biases[0]), linear(key, weights[1], biases[1]),
          linear(value, weights[2], biases[2])};
}

Tensor MultiheadAttention::attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                  const AttentionMasks& masks) {
  check_same_device(kOp, query, key);
  check_same_device(kOp, query, value);
  const bool is_batched = query.dim() == 3;
  const int batch_dim = options_.batch_first ? 0 : 1;
  if ((!is_batched && query.dim() != 2) || key.dim() != query.dim() || value.dim() != query.dim() ||
      (is_batched &&
       (key.size(batch_dim) != query.size(batch_dim) || value.size(batch_dim) != query.size(batch_dim)))) {
    fail(kOp, "query ", query.sizes(), ", key ", key.sizes(), " and value ", value.sizes(), " do not fit each other");
  }
  std::vector<Tensor> parts = project(query, key, value);
  for (Tensor& part : parts) {
    part = (is_batched ? part : part.unsqueeze(batch_dim)).unflatten(2, {heads_, part.size(-1) / heads_});
    part = part.permute({batch_dim, 2, 1 - batch_dim, 3});
  }
  const Tensor mixed =
      scaled_dot_product_attention(parts[0], parts[1], parts[2],
                                   {combined(masks, parts[0].sizes().with(3, parts[1].size(2)), is_batched),
                                    is_training() ? options_.dropout : 0, masks.is_causal});
  const Tensor joined = (options_.batch_first ? mixed.transpose(1, 2) : mixed.permute({2, 0, 1, 3})).flatten(2);
  return out_proj(is_batched ? joined : joined.squeeze(batch_dim));
}

}  // namespace weft::nn
