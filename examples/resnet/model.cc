#include "weft/examples/resnet/model.h"

namespace weft::examples {
namespace {

// Batch norm follows each, so a bias would do nothing.
nn::Conv2d conv(int64_t in, int64_t out, int64_t size, int64_t stride = 1) {
  nn::Conv2d layer(in, out, size, {.stride = stride, .padding = size / 2, .bias = false});
  nn::init::kaiming_normal_(layer.weight, nn::init::Fan::kOut);
  return layer;
}

// Two 3 x 3 convolutions, or one between two 1 x 1, added to their input.
class Block : public nn::Layer {
 public:
  Block(int64_t in, int64_t width, int64_t out, int64_t stride)
      : convs_(out == width ? std::vector{conv(in, width, 3, stride), conv(width, out, 3)}
                            : std::vector{conv(in, width, 1), conv(width, width, 3, stride), conv(width, out, 1)}) {
    for (const nn::Conv2d& layer : convs_) norms_.emplace_back(layer.weight.size(0));
    if (stride > 1 || in != out) downsample_ = nn::Sequential(conv(in, out, 1, stride), nn::BatchNorm2d(out));
  }

  Tensor forward(const Tensor& x) override {
    Tensor y = x;
    for (size_t i = 0; i < convs_.size(); ++i) y = norms_[i](convs_[i](i == 0 ? y : nn::relu(y)));
    return nn::relu(y + downsample_(x));
  }

  void list(nn::Members& members) override {
    for (size_t i = 0; i < convs_.size(); ++i) {
      members.module(concat("conv", i + 1), convs_[i]);
      members.module(concat("bn", i + 1), norms_[i]);
    }
    members.module("downsample", downsample_);
  }

 private:
  std::vector<nn::Conv2d> convs_;
  std::vector<nn::BatchNorm2d> norms_;
  // Empty where the input already has the output's shape.
  nn::Sequential downsample_;
};

int64_t expansion(const ResNetConfig& config) { return config.depth == 50 ? 4 : 1; }

}  // namespace

ResNet::ResNet(const ResNetConfig& config)
    : fc(512 * expansion(config), config.classes),
      conv1_(config.has_small_stem ? conv(3, 64, 3) : conv(3, 64, 7, 2)),
      pools_(!config.has_small_stem) {
  if (config.depth != 18 && config.depth != 50) fail("ResNet", "the depth must be 18 or 50, but is ", config.depth);
  const std::array blocks = config.depth == 18 ? std::array{2, 2, 2, 2} : std::array{3, 4, 6, 3};
  int64_t channels = 64;
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    const int64_t width = 64 << stage, out = width * expansion(config);
    for (int block = 0; block < blocks[stage]; ++block, channels = out)
      stages_[stage].append(Block(channels, width, out, stage > 0 && block == 0 ? 2 : 1));
  }
}

ResNet ResNet::from_weights(const StateDict& weights) {
  if (!weights.contains("fc.bias"))
    fail("ResNet", "the weights lack fc.bias, so they are not a torchvision or timm ResNet's");
  ResNet model(
      {.depth = weights.contains("layer1.0.conv3.weight") ? 50 : 18, .classes = weights.at("fc.bias").numel()});
  model.load_state_dict(weights);
  return model;
}

Tensor ResNet::forward(const Tensor& x) {
  Tensor y = nn::relu(bn1_(conv1_(x)));
  if (pools_) y = nn::max_pool2d(y, 3, {.stride = 2, .padding = 1});
  for (nn::Sequential& stage : stages_) y = stage(y);
  return fc(y.mean({2, 3}));
}

void ResNet::list(nn::Members& members) {
  members.module("conv1", conv1_);
  members.module("bn1", bn1_);
  for (size_t stage = 0; stage < stages_.size(); ++stage) members.module(concat("layer", stage + 1), stages_[stage]);
  members.module("fc", fc);
}

}  // namespace weft::examples
