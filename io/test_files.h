#pragma once

// Scratch files for this package's tests.

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>

#include "weft/tests/testing.h"

namespace weft::testing {

namespace fs = std::filesystem;

// An empty folder of the running test's own.
inline fs::path fresh_folder() {
  const auto* test = ::testing::UnitTest::GetInstance()->current_test_info();
  const fs::path folder = fs::path(::testing::TempDir()) / test->test_suite_name() / test->name();
  fs::remove_all(folder);
  fs::create_directories(folder);
  return folder;
}

inline std::string write_file(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline std::string file_of(const std::string& bytes) { return write_file(fresh_folder() / "sample", bytes); }

inline std::string contents_of(const fs::path& path) { return concat(std::ifstream(path, std::ios::binary).rdbuf()); }

inline std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

// While it lives, a write past `bytes` of any file fails, as on a full disk, or kills the process.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes, bool kills = false)
      : handler_(std::signal(SIGXFSZ, kills ? +[](int) { std::raise(SIGKILL); } : SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &previous_);
    const rlimit limit{bytes, previous_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &previous_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit previous_{};
};

// Runs the test so far and then `action` in a child, which must die of SIGKILL. The child is a new run of this
// program, because CUDA and OpenMP do not survive a bare fork.
inline void expect_killed(const std::function<void()>& action) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(action(), ::testing::KilledBySignal(SIGKILL), "");
}

inline void expect_identical(const Tensor& got, const Tensor& wanted) {
  EXPECT_EQ(got.dtype(), wanted.dtype());
  EXPECT_THAT(got, IsNear(wanted));
}

inline void expect_identical(const StateDict& got, const StateDict& wanted) {
  ASSERT_EQ(got.size(), wanted.size());
  for (const auto& [name, tensor] : wanted) {
    SCOPED_TRACE(name);
    expect_identical(got.at(name), tensor);
  }
}

// Tensors that are not laid out as a file is.
inline StateDict awkward_tensors(Device device) {
  const Tensor grid = arange(24, {kFloat32, device}).view({2, 3, 2, 2});
  return {{"expanded", tensor({7, 8, 9}, {.device = device}).expand({2, 3})},
          {"transposed", grid.view({4, 6}).t()},
          {"sliced", grid.flatten()[Slice(3, 20, 4)]},
          {"offset", grid[1]},
          {"channels_last", channels_last(grid)},
          {"tied.a", grid},
          {"tied.b", grid},
          {"with history", ones({2}, {kFloat64, device, true}) * 2},
          {"0-d", tensor(2.5, {.device = device})},
          {"empty", zeros({2, 0}, {.device = device})}};
}

}  // namespace weft::testing
