#pragma once

// All of Weft's user interface.

// IWYU pragma: begin_exports
#include "weft/autograd/anomaly.h"
#include "weft/autograd/checkpoint.h"
#include "weft/autograd/custom_op.h"
#include "weft/autograd/grad.h"
#include "weft/autograd/modes.h"
#include "weft/compile/compile.h"
#include "weft/core/device.h"
#include "weft/core/error.h"
#include "weft/core/generator.h"
#include "weft/core/memory.h"
#include "weft/core/settings.h"
#include "weft/core/state.h"
#include "weft/core/stream.h"
#include "weft/core/tensor.h"
#include "weft/gradcheck/gradcheck.h"
#include "weft/gradcheck/transforms.h"
#include "weft/io/checkpoint.h"
#include "weft/io/data_loader.h"
#include "weft/io/dataset.h"
#include "weft/io/idx.h"
#include "weft/io/npy.h"
#include "weft/io/safetensors.h"
#include "weft/io/summary_writer.h"
#include "weft/linalg/lu.h"
#include "weft/nn/activation.h"
#include "weft/nn/attention.h"
#include "weft/nn/conv.h"
#include "weft/nn/embedding.h"
#include "weft/nn/init.h"
#include "weft/nn/layers.h"
#include "weft/nn/loss.h"
#include "weft/nn/loss_layers.h"
#include "weft/nn/module.h"
#include "weft/nn/multihead_attention.h"
#include "weft/nn/norm.h"
#include "weft/nn/pool.h"
#include "weft/ops/copy.h"
#include "weft/ops/creation.h"
#include "weft/ops/custom_kernel.h"
#include "weft/ops/indexing.h"
#include "weft/ops/matmul.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/pointwise_op.h"
#include "weft/ops/random.h"
#include "weft/ops/rearrange.h"
#include "weft/ops/reduce.h"
#include "weft/ops/sort.h"
#include "weft/ops/views.h"
#include "weft/optim/adam.h"
#include "weft/optim/clip.h"
#include "weft/optim/grad_scaler.h"
#include "weft/optim/lbfgs.h"
#include "weft/optim/optimizer.h"
#include "weft/optim/rmsprop.h"
#include "weft/optim/schedule.h"
#include "weft/optim/sgd.h"
// IWYU pragma: end_exports

namespace weft::nn {

// Where torch.nn.functional has them.
using weft::linear, weft::log_softmax, weft::one_hot, weft::sigmoid, weft::softmax;

}  // namespace weft::nn
