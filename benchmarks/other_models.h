#pragma once

// Models on which nothing in Weft was tuned. peers/torch_other.py has the same, with parameters in the same order.

#include "weft/weft.h"

namespace weft::benchmarks {

// These two have odd sizes, other activations, layer norm, dropout and average pooling.
nn::Sequential other_mlp();
nn::Sequential other_cnn();

// ViT-S/16 and MobileNet v1, from 224 x 224 pixels to 1,000 classes.
nn::Sequential vit();
nn::Sequential mobilenet();

// Two Llama blocks of width 2,048, with a vocabulary of 8,192.
nn::Sequential llama();

}  // namespace weft::benchmarks
