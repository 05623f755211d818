#include <cstdlib>

#include "weft/core/allocator.h"
#include "weft/core/instruction.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Memory);

TEST_P(Memory, IsCountedCachedAndReturned) {
  constexpr int64_t kBytes = 4 << 20;
  empty_cache(device());
  reset_peak_memory(device());
  const int64_t before = memory_stats(device()).live_bytes;
  const void* first = zeros({kBytes}, on(kUInt8)).data_ptr();
  EXPECT_EQ(memory_stats(device()).live_bytes, before);
  EXPECT_EQ(memory_stats(device()).peak_bytes, before + kBytes);
  const bool caches = std::getenv("WEFT_NO_MEMORY_CACHE") == nullptr;
  EXPECT_EQ(memory_stats(device()).cached_bytes, caches ? kBytes : 0);
  if (caches) {
    EXPECT_EQ(zeros({kBytes - 100}, on(kUInt8)).data_ptr(), first);
  }
  empty_cache(device());
  EXPECT_EQ(memory_stats(device()).cached_bytes, 0);
}

TEST_P(Memory, IsNotTakenUntilUsed) {
  const int64_t before = memory_stats(device()).live_bytes;
  const Tensor unused = empty({1 << 20}, on());
  EXPECT_EQ(memory_stats(device()).live_bytes, before);
}

TEST_P(Memory, RunningOutIsAnErrorAndNotTheEnd) {
  EXPECT_REFUSED(zeros({int64_t{1} << 45}, on(kFloat64)), "allocate", "out of memory");
  // This much fits in the address space, so a kernel that overcommits would grant it.
  EXPECT_REFUSED(zeros({int64_t{1} << 43}), "allocate", "out of memory");
  EXPECT_REFUSED(ones({1}, on()).expand({int64_t{1} << 43}).to_vector<float>(), "to_vector", "out of memory");
  EXPECT_THAT(ones({4}, on()).sum(), Holds(4));
}

TEST_P(Memory, ALibraryThatRunsOutGetsTheCachedBlocks) {
  zeros({1 << 20}, on());
  int calls = 0;
  const auto create_handle = [&] {
    if (++calls == 1) fail("library", "out of memory");
    return memory_stats(device()).cached_bytes;
  };
  EXPECT_EQ(making_room(device(), create_handle), 0);
  EXPECT_REFUSED(making_room(device(), [] { fail("library", "out of memory"); }), "library", "out of memory");
}

TEST_F(GpuTest, TransfersAreCounted) {
  const TransferStats before = transfer_stats();
  const Tensor x = ones({3}).to(kCuda);
  EXPECT_EQ((x + x).sum().item<int>(), 6);
  EXPECT_EQ(transfer_stats().to_device, before.to_device + 1);
  EXPECT_EQ(transfer_stats().to_host, before.to_host + 1);
  EXPECT_THAT(kCuda.name(), HasSubstr("NVIDIA"));
  EXPECT_REFUSED(x + ones({3}), "add", "cuda:0 and cpu");
}

TEST_F(GpuTest, StridedTensorsCrossDevices) {
  const Tensor x = arange(12).view({3, 4}), target = zeros({4, 6}, {kFloat64, kCuda});
  target.slice(1, 0, 6, 2).copy_(x.t());
  EXPECT_THAT(target.slice(1, 0, 6, 2).t().cpu(), IsNear(x));
  EXPECT_THAT(x[1].expand({2, 4}).to(kCuda), Holds({{4, 5, 6, 7}, {4, 5, 6, 7}}));
}

void keep_busy() {
  const Unrecorded so_that_it_is_not_dead_work;
  const Tensor big = ones({2048, 2048}, {.device = kCuda});
  for (int i = 0; i < 30; ++i) matmul(big, big);
}

TEST_F(GpuTest, MemoryInUseOnASideStreamIsNotReused) {
  in_both_modes([] {
    const Stream side = Stream::side(kCuda);
    Tensor base = ones({1 << 20}, {.device = kCuda}), total;
    side.wait(Stream::current(kCuda));
    {
      const StreamGuard guard(side);
      keep_busy();
      total = base[Slice(0, 1000)].sum();
    }
    base = {};
    const Tensor usurper = full({1 << 20}, 7.0, {.device = kCuda});
    Stream::current(kCuda).wait(side);
    EXPECT_THAT(total, Holds(1000));
  });
}

TEST_F(GpuTest, BackwardRunsOnTheCurrentStream) {
  const StreamGuard guard(Stream::side(kCuda));
  in_both_modes([] {
    const Tensor x = full({1000}, 3.0, {kFloat32, kCuda, true});
    keep_busy();
    square(x).sum().backward();
    EXPECT_THAT(x.grad().sum(), Holds(6000));
  });
}

}  // namespace
}  // namespace weft::testing
