#pragma once

#include "weft/nn/layers.h"

namespace weft::nn {

// `dropout` acts on the attention weights in training, and `bias` on all the projections.
struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  // The widths of keys and values, if they differ from the queries'.
  std::optional<int64_t> kdim, vdim;
  // Whether inputs are (N, length, width) rather than (length, N, width). Either takes (length, width) too.
  bool batch_first = false;
};

// As in PyTorch's module, and unlike the function, true in a bool mask hides a key. A floating mask is added.
struct AttentionMasks {
  // (N, keys).
  Tensor key_padding_mask;
  // (queries, keys) or (N * heads, queries, keys).
  Tensor attn_mask;
  // It needs no attn_mask.
  bool is_causal = false;
};

// PyTorch's module with need_weights=False. Called with one tensor, it is self-attention.
class MultiheadAttention : public Layer {
 public:
  // `heads` must divide `width`, which is that of the queries and of the result.
  MultiheadAttention(int64_t width, int64_t heads, MultiheadAttentionOptions options = {});

  using Layer::operator();
  // Forward hooks see the query as the input.
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionMasks& masks = {});
  Tensor forward(const Tensor& x) override { return attend(x, x, x, {}); }
  void list(Members& members) override;

  // Either the first, or with other widths the next three.
  Tensor in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias;
  Linear out_proj;

 private:
  Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionMasks& masks);
  std::vector<Tensor> project(const Tensor& query, const Tensor& key, const Tensor& value) const;

  int64_t heads_;
  MultiheadAttentionOptions options_;
};

}  // namespace weft::nn
