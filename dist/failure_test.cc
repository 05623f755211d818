#include <csignal>
#include <fstream>
#include <thread>

#include "weft/dist/testing/trainee.h"

namespace weft::testing {
namespace {

using dist::Seconds, dist::World;
using Clock = std::chrono::steady_clock;

WEFT_RANKS_SUITE(Ranks);

constexpr Seconds kTimeout(2), kSlack(3);
constexpr int kSaveAt = 4, kEpochs = 4;
// On a GPU, the error after an early mishap comes from a later collective, and after a late one from a host read.
constexpr int kEarly = 9, kLate = 21;

// A training run that resumes if it can. The noise shows whether each rank gets its own random state back.
class TrainingRun {
 public:
  TrainingRun(const World& world, bool is_compiled)
      : world_(world),
        model_(world.rank(), world.device()),
        parallel_(model_, world, {.bucket_bytes = 200}),
        loader_(samples(world.device()), dist::shard(world, {.batch_size = 4, .shuffle = true, .seed = 1})),
        step_(step_of(
            [this](const Tensor& x, const Tensor& y) {
              sgd_.zero_grad();
              model_.loss(x + 0.1 * randn(x.sizes(), x.options()), y).backward();
              sgd_.step();
            },
            is_compiled)) {
    manual_seed(world.rank());
  }

  Trainee& model() { return model_; }
  int64_t steps() const { return loader_.epoch() * loader_.size() + loader_.batch(); }
  void save() { dist::save_checkpoint(world_, path(), parts(), {{"note", "kept"}}); }
  std::optional<io::Metadata> resume() { return dist::resume(world_, path(), parts()); }

  void train(const std::function<void()>& after_step = [] {}) {
    while (loader_.epoch() < kEpochs) {
      for (auto [x, y] : loader_) {
        step_(x, y);
        after_step();
      }
    }
    synchronize(world_.device());
  }

 private:
  static std::string path() { return shared_folder() / "checkpoint.safetensors"; }
  io::CheckpointParts parts() { return {{"model", model_}, {"optimizer", sgd_}, {"loader", loader_}}; }

  World world_;
  Trainee model_;
  dist::DataParallel parallel_;
  optim::SGD sgd_ = optimizer_for(model_);
  io::DataLoader<2> loader_;
  std::function<void(const Tensor&, const Tensor&)> step_;
};

void lose_rank_one(const World& world, bool is_compiled, int mishap_at, void (*mishap)()) {
  Trainee before(0, kCpu);
  TrainingRun run(world, is_compiled);
  EXPECT_FALSE(run.resume());
  Clock::time_point start;
  const auto after_step = [&] {
    if (run.steps() == kSaveAt) run.save();
    if (run.steps() != mishap_at) return;
    before.load_state_dict(run.model().state_dict());
    world.barrier();
    if (world.rank() == 1) {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));  // Rank 0 is then inside its next step.
      mishap();
    }
    world.set_timeout(kTimeout);
    start = Clock::now();
  };
  EXPECT_REFUSED(run.train(after_step), "collective", "");
  EXPECT_GT(run.steps(), mishap_at);
  EXPECT_LT(Seconds(Clock::now() - start), kTimeout + kSlack);
  expect_same_weights(run.model(), before);
  EXPECT_REFUSED(run.save(), "collective", "");
}

void resume_and_finish(const World& world, bool is_compiled) {
  TrainingRun uninterrupted(world, is_compiled);
  uninterrupted.train();
  TrainingRun resumed(world, is_compiled);
  EXPECT_EQ(resumed.resume(), io::Metadata({{"note", "kept"}}));
  EXPECT_EQ(resumed.steps(), kSaveAt);
  resumed.train();
  expect_same_weights(resumed.model(), uninterrupted.model());

  const std::string unshared = shared_folder() / (world.rank() == 0 ? "checkpoint.safetensors" : "elsewhere");
  EXPECT_REFUSED(dist::resume(world, unshared, {}), "resume", "1 of 2 ranks cannot see");
}

TEST_P(Ranks, ReportAKilledRankAndResume) {
  on_ranks({.casualty = 1}, [](const World& world) { lose_rank_one(world, false, kLate, [] { raise(SIGKILL); }); });
  on_ranks({}, [](const World& world) { resume_and_finish(world, false); });
}

TEST_P(Ranks, ReportAStuckRankInsideCompileAndResume) {
  on_ranks({.casualty = 1}, [](const World& world) { lose_rank_one(world, true, kEarly, stay_stuck); });
  on_ranks({}, [](const World& world) { resume_and_finish(world, true); });
}

TEST_P(Ranks, AllThrowIfOneCannotSaveOrLoad) {
  on_ranks({}, [](const World& world) {
    const std::filesystem::path good = shared_folder() / "good", bad = shared_folder() / "bad";
    dist::save_checkpoint(world, good, {});
    EXPECT_THROW(dist::save_checkpoint(world, good / "inside_a_file", {}), Error);
    if (world.rank() == 1) std::ofstream(bad) << "no checkpoint";
    EXPECT_THROW(dist::resume(world, world.rank() == 0 ? good : bad, {}), Error);
    world.barrier();
  });
}

}  // namespace
}  // namespace weft::testing
