#pragma once

// What attention's two forms share.

#include "weft/core/primitive.h"
#include "weft/nn/attention.h"

namespace weft::nn {

// Checked arguments, of one rank and with the same leading dimensions.
struct Attention {
  Tensor query, key, value;
  // Added to the scores, and undefined if there is no mask.
  Tensor bias;
  bool is_causal;
  double scale, dropout_p;
  // Of the random numbers for dropout.
  int64_t counter;

  Shape score_sizes() const { return query.sizes().with(query.dim() - 1, key.size(-2)); }
  // Dense in the memory order of `model`, but with the last dimension innermost.
  static Shape strides_like(const Tensor& model, const Shape& sizes);
};

// In tensor ops, and at least float32. Dropout keeps the weights where `kept` is positive, if that is defined.
Tensor composed_attention(const Attention& attention, const Tensor& kept = {});

bool suits_flash_attention(const Attention& attention);
Tensor flash_attention(const Attention& attention);

// The operands of the two cuDNN instructions, in order. All are 4-d. Attributes: whether it is causal, then the bits of
// the scale and of the dropout probability, as doubles.
enum FlashOperand : uint8_t {
  kQuery,
  kKey,
  kValue,
  kBias,
  // Optional, int64: for dropout.
  kSeed,
  kOffset,
  // The forward pass's outputs, and the backward pass's inputs. Each row's log-sum-exp is optional going forward.
  kResult,
  kLogSums,
  kResultGrad,
  // In its place, an optional last output of the forward pass: 1 where dropout kept a weight, and otherwise 0.
  kKept = kResultGrad,
  // Optional, int32, one per batch.
  kQueryCount,
  kKeyCount,
  // The backward pass's outputs, of which the last two are float32 scratch. Without the last, it is deterministic.
  kQueryGrad,
  kKeyGrad,
  kValueGrad,
  kRowDots,
  kQueryGradSums,
};

namespace cuda {
std::unique_ptr<Executable> prepare_cudnn_attention(const Signature& signature);
std::unique_ptr<Executable> prepare_cudnn_attention_backward(const Signature& signature);
}  // namespace cuda

}  // namespace weft::nn
