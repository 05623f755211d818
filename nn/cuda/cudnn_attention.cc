// cuDNN recognizes attention by the shape of its graph, so the order of these operations is not free.

#include <bit>
#include <cmath>

#include "weft/nn/attention_problem.h"
#include "weft/nn/cuda/cudnn_graph.h"
#include "weft/nn/dropout.h"

namespace weft::nn::cuda {
namespace {

class AttentionGraph : Graph {
 public:
  explicit AttentionGraph(const Signature& signature)
      : Graph(signature),
        dtype_(signature.inputs[kQuery].dtype),
        is_causal_(signature.attributes[0] != 0),
        dropout_p_(std::bit_cast<double>(signature.attributes[2])),
        scale_(constant(std::bit_cast<double>(signature.attributes[1]))) {}

  std::unique_ptr<Executable> forward() {
    const Value scores = masked_causally(biased_scores());
    const auto per_row = [&] { return temporary(scores.sizes.with(3, 1)); };
    const Value top = reduce(CUDNN_REDUCE_TENSOR_MAX, scores, per_row());
    const Value powers = apply(CUDNN_POINTWISE_EXP, {apply(CUDNN_POINTWISE_SUB, {scores, top})});
    const Value total = reduce(CUDNN_REDUCE_TENSOR_ADD, powers, per_row());
    apply(CUDNN_POINTWISE_ADD, {top, apply(CUDNN_POINTWISE_LOG, {total})},
          has(kLogSums) ? operand(kLogSums) : per_row());
    Value weights =
        apply(CUDNN_POINTWISE_DIV, {powers, total}, temporary(scores.sizes, has(kSeed) ? kFloat32 : dtype_));
    if (has(kSeed)) {
      weights = times(weights, draw_kept(has(kKept) ? operand(kKept) : temporary(scores.sizes)));
      weights =
          apply(CUDNN_POINTWISE_MUL, {weights, constant(dropout_scale(dropout_p_))}, temporary(scores.sizes, dtype_));
    }
    matmul(weights, operand(kValue), operand(kResult));
    return prepare("scaled_dot_product_attention");
  }

  std::unique_ptr<Executable> backward() {
    if (has(kKeyCount)) std::tie(queries_, keys_) = std::pair(operand(kQueryCount), operand(kKeyCount));
    const Out kept = has(kSeed) ? Out(draw_kept(temporary(query_.sizes.with(3, key_.sizes[3])))) : std::nullopt;
    const Value grad = operand(kResultGrad);
    const Value products = times(grad, operand(kResult));
    const Value row_dots =
        apply(CUDNN_POINTWISE_MUL,
              {reduce(CUDNN_REDUCE_TENSOR_ADD, products, temporary(grad.sizes.with(3, 1))), constant(1 - dropout_p_)},
              operand(kRowDots));
    const Value shifted = apply(CUDNN_POINTWISE_SUB, {masked_by_counts(biased_scores()), operand(kLogSums)});
    const Value weights = apply(CUDNN_POINTWISE_EXP, {masked_causally(shifted)});

    const Out rescale = kept ? Out(constant(dropout_scale(dropout_p_))) : std::nullopt;
    sum_over_queries(times(times(weights, kept), rescale), grad, kValueGrad);
    const Value weights_grad = matmul(grad, operand(kValue, true));
    limit_product(queries_, keys_, {});
    const Value scores_grad = times(
        times(times(apply(CUDNN_POINTWISE_SUB, {times(weights_grad, kept), row_dots}), weights), rescale), scale_);
    sum_over_queries(scores_grad, query_, kKeyGrad);

    const Value query_grad =
        matmul(scores_grad, transpose(key_, kFloat32), operand(has(kQueryGradSums) ? kQueryGradSums : kQueryGrad));
    limit_product(queries_, {}, keys_);
    if (has(kQueryGradSums)) apply(CUDNN_POINTWISE_IDENTITY, {query_grad}, operand(kQueryGrad));
    return prepare("scaled_dot_product_attention");
  }

 private:
  Value draw_kept(const Value& out) { return bernoulli(1 - dropout_p_, operand(kSeed), operand(kOffset), out); }
  Value times(const Value& x, const Out& factor) { return factor ? apply(CUDNN_POINTWISE_MUL, {x, *factor}) : x; }
  Value masked(const Value& scores, const Value& is_visible) {
    return apply(CUDNN_POINTWISE_BINARY_SELECT, {scores, constant(-INFINITY), is_visible});
  }

  Value biased_scores() {
    const Value products = matmul(query_, key_);
    limit_product(queries_, keys_, {});
    const Value scores = times(products, scale_);
    return has(kBias) ? apply(CUDNN_POINTWISE_ADD, {scores, operand(kBias)}) : scores;
  }

  Value masked_causally(const Value& scores) {
    if (!is_causal_) return scores;
    const Value row = index(scores, 2), column = index(scores, 3);
    return masked(scores, test(CUDNN_POINTWISE_CMP_GE, row, column));
  }

  Value masked_by_counts(const Value& scores) {
    if (!queries_ || !keys_) return scores;
    const Value queries = *queries_, keys = *keys_;
    const Value row = index(scores, 2), column = index(scores, 3);
    const Value is_query = test(CUDNN_POINTWISE_CMP_LT, row, queries),
                is_key = test(CUDNN_POINTWISE_CMP_LT, column, keys);
    return masked(scores, test(CUDNN_POINTWISE_LOGICAL_AND, is_query, is_key));
  }

  // result = weights^T @ rows, added up over the heads that share a key.
  void sum_over_queries(const Value& weights, const Value& rows, FlashOperand result) {
    const Value out = operand(result);
    const bool shares_keys = out.sizes[1] != rows.sizes[1];
    const Value transposed = transpose(weights, dtype_);
    const Value each =
        matmul(transposed, rows, shares_keys ? temporary(out.sizes.with(1, rows.sizes[1]), dtype_) : out);
    limit_product(keys_, {}, queries_);
    if (shares_keys) reduce(CUDNN_REDUCE_TENSOR_ADD, each, out);
  }

  DType dtype_;
  bool is_causal_;
  double dropout_p_;
  Value scale_, query_ = operand(kQuery), key_ = operand(kKey, true);
  Out queries_, keys_;
};

}  // namespace

std::unique_ptr<Executable> prepare_cudnn_attention(const Signature& signature) {
  return AttentionGraph(signature).forward();
}

std::unique_ptr<Executable> prepare_cudnn_attention_backward(const Signature& signature) {
  return AttentionGraph(signature).backward();
}

}  // namespace weft::nn::cuda
