#include <cstdlib>
#include <map>
#include <mutex>

#include "weft/core/gpu_runtime.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

constexpr int64_t kMiB = 1 << 20;

WEFT_DEVICE_SUITE(HostMemory);

// A host program's allocator, which is Weft's for its lifetime and must get back exactly what it gave.
class Pool {
 public:
  explicit Pool(Device device) : device_(device) {
    set_allocator(device, {.allocate = [this](size_t bytes, Stream stream) { return take(bytes, stream); },
                           .free = [this](void* block, size_t bytes) { give_back(block, bytes); }});
  }
  ~Pool() {
    set_allocator(device_, {});
    EXPECT_EQ(lent_bytes(), 0);
  }

  int64_t lent_bytes() const {
    int64_t total = 0;
    for (const auto& [block, bytes] : lent_) total += static_cast<int64_t>(bytes);
    return total;
  }

 private:
  void* take(size_t bytes, Stream stream) {
    const std::scoped_lock lock(mutex_);
    EXPECT_EQ(stream.device(), device_);
    void* block = device_.is_cpu() ? std::malloc(bytes) : gpu_runtime()->allocate(device_, bytes);
    lent_[block] = bytes;
    return block;
  }
  void give_back(void* block, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    EXPECT_EQ(lent_[block], bytes);
    lent_.erase(block);
    device_.is_cpu() ? std::free(block) : gpu_runtime()->free(device_, block);
  }

  Device device_;
  std::mutex mutex_;
  std::map<void*, size_t> lent_;
};

// Allows this many bytes more than are in use, for its lifetime.
struct Limit {
  Limit(Device device, int64_t more) : device(device), bytes(memory_stats(device).live_bytes + more) {
    set_memory_limit(device, bytes);
  }
  ~Limit() { set_memory_limit(device, std::nullopt); }

  Device device;
  int64_t bytes;
};

int64_t held_bytes(Device device) { return memory_stats(device).live_bytes + memory_stats(device).cached_bytes; }

TEST_P(HostMemory, TensorsWorkspacesAndArenasComeFromTheHostsAllocator) {
  const int64_t before = memory_stats(device()).live_bytes;
  const Pool pool(device());
  const Tensor x = full({256, 256}, 1.0 / 256, on()), small = ones({100}, on());
  const auto body = [&] { return matmul(matmul(x, x), x).sum(); };
  const auto step = compile(body);
  for (int call = 0; call < 3; ++call) EXPECT_THAT(step(), Holds(256, 1e-5));
  EXPECT_GT(step.report()[0].arena_bytes, 0);
  EXPECT_THAT(body(), Holds(256, 1e-5));
  EXPECT_EQ(pool.lent_bytes(), held_bytes(device()) - before);
  empty_cache(device());
  EXPECT_EQ(pool.lent_bytes(), memory_stats(device()).live_bytes - before);
}

TEST_P(HostMemory, BlocksGoBackToWhereTheyCameFrom) {
  Tensor from_system = ones({kMiB}, on(kUInt8));
  const Pool first(device());
  Tensor from_first = ones({kMiB}, on(kUInt8));
  const Pool second(device());
  from_system = {};
  EXPECT_EQ(first.lent_bytes(), kMiB);
  from_first = {};
  EXPECT_EQ(first.lent_bytes(), 0);
  const Tensor from_second = ones({kMiB}, on(kUInt8));
  EXPECT_EQ(second.lent_bytes(), kMiB);
}

TEST_P(HostMemory, AFailingAllocatorIsAnError) {
  const int64_t before = memory_stats(device()).live_bytes;
  alignas(16) static std::array<std::byte, 16> place;
  int freed = 0;
  const auto use = [&](void* (*allocate)(size_t, Stream)) {
    set_allocator(device(), {allocate, [&](void*, size_t) { ++freed; }});
    ones({1000}, on());
  };
  EXPECT_REFUSED(use([](size_t, Stream) -> void* { return nullptr; }), "allocate", "host's allocator");
  EXPECT_REFUSED(use([](size_t, Stream) -> void* { throw std::bad_alloc(); }), "allocate", "out of memory");
  EXPECT_REFUSED(use([](size_t, Stream) -> void* { return &place[4]; }), "allocate", "not aligned");
  set_allocator(device(), {});
  EXPECT_EQ(freed, 1);
  EXPECT_EQ(memory_stats(device()).live_bytes, before);
  EXPECT_REFUSED(set_allocator(device(), {.free = [](void*, size_t) {}}), "set_allocator", "both");
}

TEST_P(HostMemory, TheLimitCountsTheCacheAndEmptiesIt) {
  const auto take = [](int64_t mebibytes) { return ones({mebibytes * kMiB}, on(kUInt8)); };
  take(16);
  const Limit limit(device(), 8 * kMiB);
  EXPECT_LE(held_bytes(device()), limit.bytes);
  take(6);
  const Tensor kept = take(5);
  EXPECT_LE(held_bytes(device()), limit.bytes);
  EXPECT_REFUSED(
      take(4), "allocate",
      concat(4 * kMiB, " bytes were requested, with ", limit.bytes - 3 * kMiB, " in use and a limit of ", limit.bytes));
  EXPECT_THAT(take(3)[0], Holds(1));
  EXPECT_REFUSED(set_memory_limit(device(), -1), "set_memory_limit", "negative");
}

TEST_P(HostMemory, ACompiledStepOverTheLimitLeavesTheModelAsItWas) {
  nn::Sequential model(nn::Linear(64, 512), nn::ReLU(), nn::Linear(512, 8));
  model.to(device());
  optim::SGD sgd(model.parameters(), {.lr = 0.1, .momentum = 0.9});
  const auto step = compile([&](const Tensor& x) {
    sgd.zero_grad();
    square(model(x)).mean().backward();
    sgd.step();
  });
  const auto weights = [&] {
    std::vector<Tensor> all;
    for (const Tensor& parameter : model.parameters()) all.push_back(parameter.detach().flatten());
    return cat(all).to_vector<float>();
  };
  const Tensor small = randn({4, 64}, on()), large = randn({4096, 64}, on());
  for (const Tensor& x : {small, small, large}) step(x);
  const std::vector<float> before = weights();
  {
    const Limit limit(device(), 4 * kMiB);
    EXPECT_REFUSED(step(large), "allocate", "a limit of");
    EXPECT_EQ(weights(), before);
  }
  step(large);
  EXPECT_NE(weights(), before);
}

}  // namespace
}  // namespace weft::testing
