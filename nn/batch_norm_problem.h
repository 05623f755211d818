#pragma once

// The operands of batch norm's instructions, which Weft's kernels and cuDNN's share.

#include "weft/core/primitive.h"

namespace weft::nn {

// Forward inputs: x, weight, bias, running mean, running variance. Outputs: y and then, in training, the batch's mean
// and inverse deviation and the two running statistics. Scalars: eps and momentum.
// Backward inputs: x, weight, y's gradient, mean, inverse deviation. Outputs: the gradients of x, weight and bias.
// The one attribute says whether this is training.

namespace cuda {

// For x dense with its channels first or last, and every operand present and, except x and y, of the compute type.
std::unique_ptr<Executable> prepare_cudnn_batch_norm(const Signature& signature);
// For training only: cuDNN has no backward pass for fixed statistics.
std::unique_ptr<Executable> prepare_cudnn_batch_norm_backward(const Signature& signature);

}  // namespace cuda
}  // namespace weft::nn
