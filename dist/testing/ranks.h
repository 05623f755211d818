#pragma once

// Runs part of a test in real processes, which talk only through loopback and shared memory.

#include <chrono>
#include <filesystem>
#include <functional>

#include "weft/dist/dist.h"
#include "weft/tests/testing.h"

// Declares a suite whose TEST_Ps run over MPI on the CPU, and over NCCL on one shared GPU.
#define WEFT_RANKS_SUITE(Suite)                                                                \
  class Suite /* NOLINT(bugprone-macro-parentheses) */ : public ::weft::testing::RanksTest {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values(::weft::kCpu, ::weft::kCuda),            \
                           [](const auto& info) { return info.param.is_cpu() ? "cpu" : "cuda"; })

namespace weft::testing {

// Under compute-sanitizer, NCCL takes a minute to load its kernels.
inline constexpr std::chrono::seconds kRankTimeout(240);

struct Job {
  int ranks = 2;
  // A rank that is not expected to finish its part.
  int casualty = -1;
  // Whether the world is expected to fail even so.
  bool fails = false;

  bool ends_badly() const { return fails || casualty >= 0; }
};

// Starts this test again in each of the job's processes, where this call runs `body` and exits, and the test's other
// jobs do nothing. The test fails, with their output, if their expectations do or if they take too long.
void run_ranks(Device device, const Job& job, const std::function<void()>& body);

// A folder that a test shares with its ranks.
std::filesystem::path shared_folder();

// For a casualty: does nothing until rank 0 has finished its part, and then exits.
[[noreturn]] void stay_stuck();

class RanksTest : public DeviceTest {
 protected:
  void SetUp() override;

  // Gives `body` the job's world.
  static void on_ranks(const Job& job, const std::function<void(const dist::World&)>& body) {
    run_ranks(device(), job, [&] { body(dist::World({.device = device(), .timeout = kRankTimeout})); });
  }
};

}  // namespace weft::testing
