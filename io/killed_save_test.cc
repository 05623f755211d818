// Saves that stop partway: by SIGKILL at any moment, or on a full disk.

#include <chrono>
#include <random>
#include <thread>

#include "weft/io/test_files.h"
#include "weft/tests/child_process.h"

namespace weft::testing {
namespace {

using namespace std::chrono_literals;

// A model whose every weight is its version, so that a mixture of two shows.
class Model {
 public:
  explicit Model(int version) {
    for (const auto& [name, weight] : layers_.state_dict()) weight.detach().fill_(version);
  }

  // A checkpoint's shards take 5 GB each, so an index is saved by the function beneath it.
  void save(const fs::path& path) {
    if (path.extension() != ".json") return io::save_checkpoint(path, {{"model", layers_}});
    io::save_safetensors(path, layers_.state_dict(), {}, {.max_shard_bytes = 7000});
  }

  // The distinct values of the saved weights.
  static std::set<float> versions_in(const fs::path& path) {
    Model model(-1);
    if (path.extension() != ".json") {
      io::load_checkpoint(path, {{"model", model.layers_}});
    } else {
      model.layers_.load_state_dict(io::load_safetensors(path).tensors);
    }
    std::set<float> versions;
    for (const auto& [name, weight] : model.layers_.state_dict())
      versions.insert({weight.amin().item<float>(), weight.amax().item<float>()});
    return versions;
  }

 private:
  nn::Sequential layers_{nn::Linear(16, 32), nn::Linear(32, 32), nn::Linear(32, 128)};
};

void make_old(const fs::path& folder) {
  for (const auto& entry : fs::directory_iterator(folder))
    fs::last_write_time(entry, fs::file_time_type::clock::now() - 61min);
}

class StoppedSave : public ::testing::TestWithParam<const char*> {
 protected:
  StoppedSave() { Model(0).save(path_); }

  const fs::path folder_ = fresh_folder(), path_ = folder_ / GetParam();
};

INSTANTIATE_TEST_SUITE_P(, StoppedSave, ::testing::Values("run.safetensors", "run.safetensors.index.json"),
                         [](const auto& info) { return info.index == 0 ? "whole" : "shards"; });

TEST_P(StoppedSave, LeavesOneWholeVersionAfterEachOf200Kills) {
  const size_t file_count = names_in(folder_).size();
  std::mt19937 random(1);
  int on_disk = 0, replacements = 0;
  // This follows how long a save takes on this disk, under this load, so that kills fall on both sides of its end.
  auto window = std::chrono::duration<double>(5ms);
  for (int version = 1; version <= 200; ++version) {
    Model model(version);
    std::array<int, 2> started{};
    ASSERT_EQ(pipe(started.data()), 0);
    ChildProcess saver([&] {
      close(started[1]);
      for (;;) model.save(path_);
    });
    close(started[1]);
    char nothing = 0;
    ASSERT_EQ(read(started[0], &nothing, 1), 0);
    close(started[0]);
    std::this_thread::sleep_for(window * std::uniform_real_distribution()(random));
    ASSERT_TRUE(saver.kill());

    const std::set<float> found = Model::versions_in(path_);
    ASSERT_THAT(found, ElementsAre(::testing::AnyOf(on_disk, version)));
    const bool is_replaced = *found.begin() == version;
    if (is_replaced) on_disk = version;
    replacements += is_replaced;
    window *= is_replaced ? 0.8 : 1.1;
  }
  EXPECT_GT(replacements, 10);
  EXPECT_LT(replacements, 190);

  make_old(folder_);
  Model(0).save(path_);
  EXPECT_THAT(names_in(folder_), ::testing::SizeIs(file_count));
}

TEST_P(StoppedSave, LeavesThePreviousVersionWhereverTheDiskFills) {
  const std::set<std::string> before = names_in(folder_);
  Model newer(1);
  for (rlim_t room = 0; room < 32 * 128 * sizeof(float); room += room / 2 + 1) {
    SCOPED_TRACE(room);
    ChildProcess saver([&] {
      const FileSizeLimit full_disk(room);
      EXPECT_THAT([&] { newer.save(path_); }, ::testing::ThrowsMessage<Error>(HasSubstr("File too large")));
    });
    EXPECT_TRUE(saver.join());
    EXPECT_THAT(Model::versions_in(path_), ElementsAre(0));
    EXPECT_EQ(names_in(folder_), before);
  }
}

TEST(TemporaryFiles, AreDeletedOnlyOnceAbandoned) {
  const fs::path folder = fresh_folder();
  for (const char* name : {".weft-abandoned.tmp", ".weft-notes", "mine.tmp"}) write_file(folder / name, "x");
  make_old(folder);
  write_file(folder / ".weft-running.tmp", "x");
  io::save_safetensors(folder / "saved", {});
  EXPECT_THAT(names_in(folder), ElementsAre(".weft-notes", ".weft-running.tmp", "mine.tmp", "saved"));
}

}  // namespace
}  // namespace weft::testing
