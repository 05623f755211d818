#pragma once

// Models beyond the reference workloads. peers/torch_other.py has the same, with parameters in the same order.

#include "weft/weft.h"

namespace weft::benchmarks {

// These two have odd sizes, other activations, layer norm, dropout and average pooling.
nn::Sequential other_mlp();
nn::Sequential other_cnn();

// ViT-S/16, and MobileNet v1 and v2, with 1,000 classes.
nn::Sequential vit();
nn::Sequential mobilenet();
nn::Sequential mobilenet_v2();

// Two Llama blocks of width 2,048, and six of width 960.
nn::Sequential llama();
nn::Sequential small_llama();

}  // namespace weft::benchmarks
