#pragma once

// ResNet-18 and -50, with the names that torchvision and timm give their weights.

#include "weft/weft.h"

namespace weft::examples {

struct ResNetConfig {
  // 18 or 50.
  int depth = 18;
  int64_t classes = 1000;
  // For small pictures, such as CIFAR's: a 3 x 3 first layer that keeps their size.
  bool has_small_stem = false;
};

class ResNet : public nn::Layer {
 public:
  explicit ResNet(const ResNetConfig& config);
  // With the depth and the classes that the weights have.
  static ResNet from_weights(const StateDict& weights);

  // From (N, 3, H, W) to logits.
  Tensor forward(const Tensor& x) override;
  void list(nn::Members& members) override;

  // The classifier, which fine-tuning replaces.
  nn::Linear fc;

 private:
  nn::Conv2d conv1_;
  nn::BatchNorm2d bn1_{64};
  std::array<nn::Sequential, 4> stages_{nn::Sequential(), nn::Sequential(), nn::Sequential(), nn::Sequential()};
  bool pools_;
};

}  // namespace weft::examples
