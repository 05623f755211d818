#pragma once

#include <optional>

#include "weft/core/tensor.h"

namespace weft::nn {

// By default every query sees every key.
struct AttentionOptions {
  // Broadcasts to (..., queries, keys). If bool, true lets a query see a key; if floating, it is added to the scores.
  Tensor mask;
  // Of the attention weights. It applies whenever it is not 0, so pass 0 to evaluate.
  double dropout_p = 0;
  // Whether query i sees only keys 0 to i. It may be combined with a mask.
  bool is_causal = false;
  // By default 1 / sqrt(width).
  std::optional<double> scale;
};

// softmax(query @ key^T * scale + mask) @ value, for shapes (..., heads, length, width). The key and value may have
// fewer heads, each of which then serves a run of the query's. A query that may see no key gives zeros.
// On a GPU, half types of widths 8, 16... 128 run on cuDNN's flash attention, which never stores the scores.
// Its dropout follows the global generator, but drops other weights than the CPU would.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace weft::nn
