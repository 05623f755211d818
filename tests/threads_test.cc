#include <malloc.h>
#include <unistd.h>

#include <thread>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Threads);

TEST_P(Threads, EachHasItsOwnTapeAndModes) {
  const Tensor shared = ones({4, 4}, leaf());
  const NoGrad only_here;
  std::vector<std::jthread> threads;
  for (int number = 1; number <= 4; ++number) {
    threads.emplace_back([&, number] {
      const Tensor x = full({4, 4}, number, leaf());
      for (int round = 0; round < 200; ++round) matmul(x, x * shared).sum().backward();
      EXPECT_THAT(x.grad(), IsNear(full({4, 4}, 1600 * number)));
    });
  }
  threads.clear();
  EXPECT_THAT(shared.grad(), IsNear(full({4, 4}, 800 * 30)));
}

TEST_P(Threads, EachMayCompileItsOwnBackwardPass) {
  std::vector<std::jthread> threads;
  for (int number = 1; number <= 4; ++number) {
    threads.emplace_back([number] {
      const Tensor x = full({4, 4}, number, leaf());
      const auto pass = compile([&] { matmul(x, x).sum().backward(); });
      for (int round = 0; round < 200; ++round) pass();
      EXPECT_THAT(x.grad(), IsNear(full({4, 4}, 1600 * number)));
    });
  }
}

TEST_P(Threads, ShortLivedOnesLeaveNothingBehind) {
  const Tensor x = ones({64, 64}, on());
  const auto work = [&] { EXPECT_EQ(matmul(x, x)[0][0].item<int>(), 64); };
  const auto compiled = compile(work);
  const auto run = [&](int threads) {
    for (int i = 0; i < threads; ++i) std::jthread([&] { i % 2 == 0 ? work() : compiled(); });
  };
  run(20);
  const MemoryStats before = memory_stats(device());
  const int heap = mallinfo().uordblks;
  run(500);
  EXPECT_LT(mallinfo().uordblks - heap, 100'000);
  EXPECT_EQ(memory_stats(device()).live_bytes, before.live_bytes);
  EXPECT_EQ(memory_stats(device()).cached_bytes, before.cached_bytes);
}

double threaded_work() {
  const Tensor x = ones({300, 300});
  const auto work = [&] { return matmul(x * 2, x).mean(); };
  return ((work() + compile(work)()) / 2).item<double>();
}

TEST(Processes, AForkedChildComputesAfterItsParentHas) {
  ASSERT_EQ(threaded_work(), 600);
  EXPECT_EXIT((alarm(30), _exit(threaded_work() == 600 ? 0 : 1)), ::testing::ExitedWithCode(0), "");
  EXPECT_EQ(threaded_work(), 600);
}

TEST(Processes, OpsRunInDestructorsThatOutliveTheThreadsCaches) {
  static double result = 0;
  std::jthread([] {
    thread_local const struct Late {
      ~Late() { result = threaded_work(); }
    } late;
    threaded_work();
  }).join();
  EXPECT_EQ(result, 600);
}

}  // namespace
}  // namespace weft::testing
