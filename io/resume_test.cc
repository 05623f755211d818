// Whole training runs, stopped and resumed.

#include "weft/io/test_files.h"

namespace weft::testing {
namespace {

constexpr int64_t kEpochs = 3, kBatches = 6;

// Each sample is made on a worker, with random noise of its own.
auto noisy_images() {
  return io::dataset(kBatches * 8 - 3, [](int64_t index, const Generator& generator) {
    return std::pair(randn({1, 4, 4}, {}, generator) + index % 3, tensor(index % 3));
  });
}

nn::Sequential model_on(Device device) {
  nn::Sequential model(nn::Conv2d(1, 2, 3), nn::BatchNorm2d(2), nn::ReLU(), nn::Flatten(), nn::Dropout(0.25),
                       nn::Linear(8, 3));
  model.to(device);
  return model;
}

struct Training {
  Device device;
  int workers;
  nn::Sequential model = model_on(device);
  optim::SGD sgd{model.parameters(), {.lr = 0.1, .momentum = 0.9}};
  optim::CosineSchedule schedule{sgd, kEpochs* kBatches};
  io::DataLoader<2> loader{noisy_images(),
                           {.batch_size = 8, .shuffle = true, .num_workers = workers, .device = device}};
  const io::CheckpointParts parts = {{"model", model}, {"optimizer", sgd}, {"schedule", schedule}, {"loader", loader}};

  void finish(bool is_compiled, const std::function<void(int64_t steps)>& after_step = [](int64_t) {}) {
    std::function<void(const Tensor&, const Tensor&)> step = [&](const Tensor& images, const Tensor& labels) {
      sgd.zero_grad();
      nn::cross_entropy(model(images), labels).backward();
      sgd.step();
      schedule.step();
    };
    if (is_compiled) step = compile(step);
    while (loader.epoch() < kEpochs) {
      for (auto [images, labels] : loader) {
        step(images, labels);
        after_step(loader.epoch() * kBatches + loader.batch());
      }
    }
  }

  std::string saved_to(const fs::path& path) const {
    io::save_checkpoint(path, parts);
    return contents_of(path);
  }
};

void expect_exact_resumption(Device device, bool is_compiled, int64_t saved_at) {
  set_deterministic(true);
  const fs::path path = fresh_folder() / "run.safetensors";
  expect_killed([&] {
    Training killed{device, 2};
    killed.finish(is_compiled, [&](int64_t steps) {
      if (steps == saved_at) io::save_checkpoint(path, killed.parts);
      if (steps == saved_at + 2) std::raise(SIGKILL);
    });
  });

  Training unbroken{device, 2};
  unbroken.finish(is_compiled);
  const std::string expected = unbroken.saved_to(path.string() + ".unbroken");

  manual_seed(123);
  Training resumed{device, 3};
  io::load_checkpoint(path, resumed.parts);
  int64_t steps_run = 0;
  resumed.finish(is_compiled, [&](int64_t) { ++steps_run; });
  EXPECT_EQ(steps_run, kEpochs * kBatches - saved_at);
  expect_identical(resumed.model.state_dict(), unbroken.model.state_dict());
  EXPECT_TRUE(resumed.saved_to(path.string() + ".resumed") == expected) << "the final checkpoints differ";
}

WEFT_DEVICE_SUITE(Resume);

TEST_P(Resume, MatchesAnUnbrokenRunFromWithinAnEpoch) { expect_exact_resumption(device(), false, kBatches + 2); }

TEST_P(Resume, MatchesAnUnbrokenRunFromAnEpochsLastBatch) { expect_exact_resumption(device(), false, kBatches); }

TEST_P(Resume, MatchesAnUnbrokenCompiledRun) { expect_exact_resumption(device(), true, kBatches + 2); }

// The first release saved this file at step 8. Never write it again: it stands for the checkpoints that users have.
TEST_P(Resume, GoesOnFromAVersion1File) {
  Training unbroken{device(), 0};
  unbroken.finish(false);

  manual_seed(123);
  Training resumed{device(), 0};
  io::load_checkpoint("io/testdata/checkpoint_v1.safetensors", resumed.parts);
  EXPECT_EQ(resumed.loader.epoch(), 1);
  EXPECT_EQ(resumed.loader.batch(), 2);
  resumed.finish(false);
  const StateDict reached = resumed.model.state_dict();
  for (const auto& [name, tensor] : unbroken.model.state_dict())
    EXPECT_THAT(reached.at(name), IsNear(tensor, 1e-3)) << name;
}

TEST_P(Resume, LoadsBetweenCallsOfACompiledStep) {
  const fs::path path = fresh_folder() / "run.safetensors";
  const Tensor weight = ones({}, leaf());
  optim::SGD sgd({weight}, {.lr = 1, .momentum = 0.5});
  auto step = compile([&] {
    weight.set_grad(ones({}, on()));
    sgd.step();
  });
  step();
  io::save_checkpoint(path, {{"optimizer", sgd}});
  for (int round = 1; round <= 3; ++round) {
    io::load_checkpoint(path, {{"optimizer", sgd}});
    step();
    EXPECT_THAT(weight, Holds(-1.5 * round));
  }
}

}  // namespace
}  // namespace weft::testing
