// Long runs must keep host memory, device memory and every cache flat or bounded.

#include <malloc.h>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Endurance);

// Every cache of kernels and plans is on the heap, and so are the libraries' own.
int64_t bytes_held(Device device) {
  const auto heap = mallinfo();
  const MemoryStats gpu = device.is_cpu() ? MemoryStats{} : memory_stats(device);
  return int64_t{heap.uordblks} + heap.hblkhd + gpu.live_bytes + gpu.cached_bytes;
}

// How much more the second half of the steps ever holds than the first.
int64_t late_growth(Device device, int steps, const std::function<void(int)>& step) {
  // On a busy machine, threads would spend the test waiting for each other.
  set_num_threads(1);
  std::array<int64_t, 2> most{};
  for (int number = 0; number < steps; ++number) {
    step(number);
    // Often, since a cache that drops half of itself at once has narrow peaks.
    if (number % (steps / 5000) == 0) most[2 * number / steps] = std::max(most[2 * number / steps], bytes_held(device));
  }
  return most[1] - most[0];
}

struct Training {
  Training(nn::Sequential layers, Device device) : model(std::move(layers)) { model.to(device); }

  Tensor operator()(const Tensor& x) {
    adam.zero_grad();
    Tensor loss = square(model(x)).mean();
    loss.backward();
    adam.step();
    schedule.step();
    return loss;
  }

  nn::Sequential model;
  optim::Adam adam{model.parameters()};
  optim::CosineSchedule schedule{adam, 200'000};
};

TEST_P(Endurance, AHundredThousandStepsStayFlat) {
  Training training(nn::Sequential{nn::Linear(8, 4), nn::Dropout(0.1)}, device());
  const auto compiled = compile(std::ref(training));
  Tensor loss;
  const auto step = [&](int number) {
    const Tensor x = randn({16, 8}, on());
    loss = number % 4 == 0 ? training(x) : compiled(x);
  };
  // The smallest allocation, lost once in ten steps, would be more.
  EXPECT_LT(late_growth(device(), 100'000, step), 100'000);
  EXPECT_LT(loss.item<double>(), 1e-3);
  EXPECT_LE(compiled.plans_built(), 4);
}

TEST_P(Endurance, FiveThousandShapesStayBounded) {
  Training training(nn::Sequential{nn::Linear(8, 4), nn::LayerNorm(4), nn::ReLU(), nn::Linear(4, 2)}, device());
  const auto compiled = compile(std::ref(training));
  const Tensor filter = randn({2, 8, 1}, on());
  const auto step = [&](int number) {
    const Tensor x = randn({1 + number * 1777 % 5000, 8}, on());
    number % 2 == 0 ? training(x) : compiled(x);
    // cuDNN times its engines for each shape, which is slow.
    if (device().is_cpu() || number % 250 == 0) nn::conv1d(x.t(), filter);
  };
  EXPECT_LT(late_growth(device(), 5000, step), 4 << 20);
  EXPECT_LE(compiled.plans_built(), 8);
}

TEST_P(Endurance, OldPlansMakeWayForNewOnes) {
  const auto compiled = compile([](const Tensor& x) { return tanh(x - flip(exp(x), {0})); });
  const auto step = [&](int number) { compiled(ones({1 + number / 8, 8}, on())); };
  EXPECT_LT(late_growth(device(), 10'000, step), 2 << 20);
  EXPECT_GT(compiled.plans_built(), 500);
}

}  // namespace
}  // namespace weft::testing
