// Trains a small CNN to tell bright images from dark ones, and fails unless it learns.

#include <print>

#include "weft/weft.h"

int main() {
  using namespace weft;
  manual_seed(0);
  const Tensor labels = randint(0, 2, {64});
  const Tensor images = randn({64, 1, 8, 8}) + labels.reshape({64, 1, 1, 1});
  nn::Sequential model(nn::Conv2d(1, 4, 3), nn::BatchNorm2d(4), nn::ReLU(), nn::Flatten(), nn::Linear(4 * 6 * 6, 2));
  optim::SGD sgd(model.parameters(), {.lr = 0.05, .momentum = 0.9});
  auto step = compile([&] {
    sgd.zero_grad();
    Tensor loss = nn::cross_entropy(model(images), labels);
    loss.backward();
    sgd.step();
    return loss;
  });

  const double first = step().item<double>();
  for (int i = 0; i < 50; ++i) step();
  const double last = step().item<double>();
  std::println("loss {:.4f} -> {:.4f}", first, last);

  // Exceptions must cross from the library into this program's C++ runtime.
  try {
    matmul(images, labels);
  } catch (const Error& error) {
    std::println("caught {}", error.what());
    return last < first / 10 ? 0 : 1;
  }
  return 1;
}
