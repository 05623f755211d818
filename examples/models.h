#pragma once

// The models that the examples train and the benchmarks time.

#include "weft/weft.h"

namespace weft::examples {

// From 784 pixels to 10 classes.
inline nn::Sequential mlp() {
  return nn::Sequential(nn::Linear(784, 512), nn::ReLU(), nn::Linear(512, 512), nn::ReLU(), nn::Linear(512, 10));
}

// From a 28 x 28 grey image to 10 classes.
inline nn::Sequential cnn() {
  // Batch norm subtracts the mean, so a bias before it would do nothing.
  const auto block = [](int64_t in, int64_t out) {
    return nn::Sequential(nn::Conv2d(in, out, 3, {.padding = 1, .bias = false}), nn::BatchNorm2d(out), nn::ReLU());
  };
  return nn::Sequential(block(1, 32), block(32, 32), nn::MaxPool2d(2),   // 32 x 14 x 14
                        block(32, 64), block(64, 64), nn::MaxPool2d(2),  // 64 x 7 x 7
                        nn::Flatten(), nn::Linear(3136, 128), nn::ReLU(), nn::Linear(128, 10));
}

}  // namespace weft::examples
