#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Training);

// Learns which quarter of a noisy image is brighter, and returns the final weights and the accuracy on new images.
std::pair<Tensor, double> train(Device device, std::optional<DType> precision) {
  manual_seed(3);
  const auto batch = [&] {
    const Tensor labels = randint(0, 4, {64}, {.device = device});
    const Tensor bright = one_hot(labels, 4).view({64, 2, 1, 2, 1}).expand({64, 2, 4, 2, 4}).reshape({64, 1, 8, 8});
    return std::pair(randn({64, 1, 8, 8}, {.device = device}) + 1.5 * bright, labels);
  };
  nn::Sequential model(nn::Conv2d(1, 8, 3, {.padding = 1}), nn::BatchNorm2d(8), nn::ReLU(), nn::MaxPool2d(2),
                       nn::Flatten(), nn::Dropout(0.1), nn::Linear(128, 4));
  model.to(device);
  optim::AdamW adam(model.parameters(), {.lr = 0.01});
  for (int step = 0; step < 40; ++step) {
    const Autocast mixed(precision);
    const auto [images, labels] = batch();
    adam.zero_grad();
    nn::cross_entropy(model(images), labels).backward();
    adam.step();
  }
  model.eval();
  const auto [images, labels] = batch();
  return {model.parameters()[0], (model(images).argmax(1) == labels).sum().item<double>() / 64};
}

TEST_P(Training, LearnsInFullAndMixedPrecision) {
  EXPECT_GT(train(device(), std::nullopt).second, 0.95);
  EXPECT_GT(train(device(), kBFloat16).second, 0.95);
}

TEST_P(Training, RepeatsExactlyWhenDeterministic) {
  set_deterministic(true);
  EXPECT_THAT(train(device(), kBFloat16).first, IsNear(train(device(), kBFloat16).first));
}

}  // namespace
}  // namespace weft::testing
