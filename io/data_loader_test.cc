#include <omp.h>

#include <atomic>
#include <latch>
#include <set>

#include "weft/core/instruction.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using Numbers = std::vector<int64_t>;

// Sample i is i, and a random number.
auto numbered(int64_t size) {
  return io::dataset(size, [](int64_t index, const Generator& generator) {
    return std::pair(tensor(index), randint(0, 1'000'000'000, {}, {}, generator));
  });
}

// One field of the rest of an epoch, or of its next `limit` batches.
template <size_t kFields>
Numbers drain(io::DataLoader<kFields>& loader, size_t field = 0, int limit = -1) {
  Numbers all;
  for (const auto& batch : loader) {
    std::ranges::copy(batch[field].template to_vector<int64_t>(), std::back_inserter(all));
    if (--limit == 0) break;
  }
  return all;
}

WEFT_DEVICE_SUITE(Loader);

TEST_P(Loader, CutsTensorsIntoBatchesThatAreCopies) {
  const Tensor x = arange(10, on()).view({2, 5}).t(), y = arange(5, on(kInt64));
  io::DataLoader loader(io::dataset(x, y), {.batch_size = 2});
  EXPECT_EQ(loader.size(), 3);
  std::vector<Tensor> seen;
  for (auto [rows, labels] : loader) {
    EXPECT_EQ(rows.device(), device());
    seen.push_back(rows);
    labels.zero_();
  }
  ASSERT_EQ(seen.size(), 3);
  EXPECT_THAT(seen[2], Holds({{4, 9}}));
  EXPECT_THAT(cat(seen), IsNear(x));
  EXPECT_THAT(drain(loader, 1), ElementsAre(0, 1, 2, 3, 4));
  io::DataLoader whole_batches(io::dataset(y), {.batch_size = 2, .drop_last = true});
  EXPECT_THAT(drain(whole_batches), ElementsAre(0, 1, 2, 3));
  io::DataLoader none(io::dataset(y[Slice(0, 0)]), {.shuffle = true, .num_workers = 2, .device = device()});
  EXPECT_TRUE(drain(none).empty());
  EXPECT_EQ(none.epoch(), 1);
}

TEST_P(Loader, ShardsTakeEqualPartsOfEachWholeBatch) {
  const auto shard = [](int64_t size, io::DataLoaderOptions options) {
    io::DataLoader loader(io::dataset(arange(size, on(kInt64))), options);
    return drain(loader);
  };
  EXPECT_THAT(shard(10, {.batch_size = 2, .shard = 0, .shards = 3}), ElementsAre(0, 1, 6, 7));
  EXPECT_THAT(shard(10, {.batch_size = 2, .shard = 2, .shards = 3}), ElementsAre(4, 5, 0, 1));
  EXPECT_THAT(shard(8, {.batch_size = 2, .shard = 1, .shards = 3}), ElementsAre(2, 3, 7));
  EXPECT_THAT(shard(10, {.batch_size = 2, .drop_last = true, .shard = 2, .shards = 3}), ElementsAre(4, 5));
  EXPECT_THAT(shard(2, {.batch_size = 2, .shard = 4, .shards = 5}), ElementsAre(0));
  EXPECT_REFUSED(shard(8, {.shard = 2, .shards = 2}), "DataLoader", "no shard 2 of 2");
  EXPECT_REFUSED(shard(8, {.batch_size = int64_t{1} << 62, .shards = 2}), "DataLoader", "too large");
}

TEST(LoaderShards, ResumeFromAnyLoaderWithTheSameWholeBatch) {
  io::DataLoader whole(numbered(12), {.batch_size = 4, .shuffle = true});
  drain(whole, 0, 1);
  io::DataLoader half(numbered(12), {.batch_size = 2, .shuffle = true, .num_workers = 2, .shard = 1, .shards = 2});
  half.prepare_load(whole.state_dict())();
  io::DataLoader third(numbered(12), {.batch_size = 2, .shuffle = true, .shards = 3});
  EXPECT_REFUSED(third.prepare_load(whole.state_dict()), "load_state_dict", "batch_size");
  const Numbers rest = drain(whole, 1);
  EXPECT_THAT(drain(half, 1), ElementsAre(rest[2], rest[3], rest[6], rest[7]));
}

TEST_P(Loader, GathersInOneOpPerTensorWithoutLeavingTheDevice) {
  io::DataLoader loader(io::dataset(rand({64, 3}, on()), rand({64}, on())), {.batch_size = 8, .shuffle = true});
  const TransferStats before = transfer_stats();
  auto position = loader.begin();
  const LaunchLog log;
  ++position;
  EXPECT_EQ(log.entries().size(), 2);
  EXPECT_EQ(transfer_stats(), before);
}

TEST_P(Loader, ShufflesBySeedAndEpochAlone) {
  io::DataLoader loader(io::dataset(arange(50, on(kInt64))), {.batch_size = 7, .shuffle = true, .seed = 3});
  const Numbers first = drain(loader), second = drain(loader);
  EXPECT_NE(first, second);
  EXPECT_THAT(first, ::testing::UnorderedElementsAreArray(arange(50).to_vector<int64_t>()));
  manual_seed(3);
  io::DataLoader same(numbered(50), {.batch_size = 4, .shuffle = true});
  same.seek(1);
  EXPECT_EQ(drain(same), second);
  io::DataLoader other(numbered(50), {.batch_size = 7, .shuffle = true, .seed = 4});
  EXPECT_NE(drain(other), first);
}

TEST_P(Loader, GivesTheSameBatchesWithAnyNumberOfWorkers) {
  const Generator::State before = Generator::global().state();
  std::set<Numbers> runs;
  for (const int workers : {0, 1, 3, 40}) {
    io::DataLoader loader(numbered(100),
                          {.batch_size = 3, .shuffle = true, .num_workers = workers, .device = device()});
    Numbers draws = drain(loader, 1);
    std::ranges::copy(drain(loader, 1), std::back_inserter(draws));
    EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), 200) << "each sample of each epoch draws anew";
    runs.insert(draws);
  }
  EXPECT_EQ(runs.size(), 1);
  EXPECT_EQ(Generator::global().state(), before);
}

TEST_P(Loader, KeepsOrderWhenALaterBatchFinishesFirst) {
  std::latch third_has_begun(1);
  const auto sample = [&](int64_t index) {
    if (index == 0) third_has_begun.wait();
    if (index == 2) third_has_begun.count_down();
    return std::array{tensor(index), tensor(omp_get_max_threads())};
  };
  io::DataLoader loader(io::dataset(3, sample), {.num_workers = 2, .device = device()});
  int64_t expected = 0;
  for (auto [index, threads] : loader) {
    EXPECT_THAT(index, Holds({expected++}));
    EXPECT_THAT(threads, Holds({1}));
  }
  EXPECT_EQ(expected, 3);
}

// The steps lag behind the host, so a buffer that was reused too early would change the totals.
TEST_P(Loader, DeliversGrowingBatchesToABusyStream) {
  const auto batch = [](const Numbers& indices) {
    return std::tuple(full({2, 1000 * (indices[0] + 1)}, indices[0]).t(), zeros({0}), tensor(indices[0], {kUInt8}));
  };
  const StreamGuard guard(Stream::side(device()));
  const Tensor ballast = ones({device().is_cuda() ? 2048 : 2, 2048}, on());
  for (const int workers : {0, 3}) {
    io::DataLoader loader(io::batched_dataset(40, batch), {.num_workers = workers, .device = device()});
    std::vector<Tensor> totals;
    for (auto [wide, none, narrow] : loader) {
      matmul(ballast, ballast.t());
      EXPECT_EQ(none.device(), device());
      totals.push_back(wide.sum() + narrow);
    }
    const Tensor index = arange(40);
    EXPECT_THAT(stack(totals), IsNear(2000 * (index + 1) * index + index));
  }
}

TEST_P(Loader, TakesSamplesThatAreMadeOnTheDevice) {
  const auto sample = [](int64_t index) { return std::array{full({}, index, on(kInt64))}; };
  const StreamGuard guard(Stream::side(device()));
  for (const Device destination : {kCpu, device()}) {
    io::DataLoader loader(io::dataset(5, sample), {.batch_size = 2, .num_workers = 2, .device = destination});
    EXPECT_THAT(drain(loader), ElementsAre(0, 1, 2, 3, 4));
    EXPECT_EQ((*loader.begin())[0].device(), destination);
  }
}

TEST_P(Loader, WorksAroundAndInsideACompiledFunction) {
  io::DataLoader loader(io::dataset(arange(64)),
                        {.batch_size = 8, .shuffle = true, .num_workers = 2, .device = device()});
  const Tensor total = zeros({}, on(kInt64));
  auto step = compile([&](const Tensor& x) { total += x.sum(); });
  const auto epoch = [&] {
    for (auto [x] : loader) step(x);
  };
  epoch();
  compile(epoch)();
  EXPECT_THAT(total, Holds(63 * 64));
}

TEST_P(Loader, ThrowsAtTheBatchThatFailedAndStaysThere) {
  const auto sample = [](int64_t index) {
    if (index == 5) throw std::out_of_range("unreadable");
    return std::array{tensor(index)};
  };
  for (const int workers : {0, 4}) {
    io::DataLoader loader(io::dataset(10, sample), {.batch_size = 2, .num_workers = workers, .device = device()});
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THROW(drain(loader), std::out_of_range);
      EXPECT_EQ(loader.batch(), 2);
    }
    loader.seek(0, 3);
    EXPECT_THAT(drain(loader), ElementsAre(6, 7, 8, 9));
  }
}

TEST_P(Loader, StopsItsWorkersAndFreesTheirBatchesWhenALoopIsLeft) {
  std::atomic<int> calls = 0;
  const auto sample = [&](int64_t index) {
    ++calls;
    return std::array{tensor(index), ones({10'000})};
  };
  io::DataLoader loader(io::dataset(1000, sample), {.num_workers = 3, .device = device()});
  const int64_t live = memory_stats(device()).live_bytes;
  for (int64_t round = 0; round < 20; ++round) {
    EXPECT_THAT(drain(loader, 0, 2), ElementsAre(2 * round, 2 * round + 1));
    EXPECT_LE(calls.exchange(0), 2 + 3 * 2);
    EXPECT_EQ(memory_stats(device()).live_bytes, live);
  }
}

TEST_P(Loader, ResumesAtTheNextBatch) {
  const auto make = [](uint64_t seed, int workers) {
    return io::DataLoader(numbered(10),
                          {.batch_size = 3, .shuffle = true, .seed = seed, .num_workers = workers, .device = device()});
  };
  for (int taken = 1; taken <= 4; ++taken) {
    auto original = make(1, 2), resumed = make(2, 0);
    drain(original);
    drain(original, 0, taken);
    resumed.load_state_dict(original.state_dict());
    EXPECT_EQ(resumed.epoch(), 1);
    const Numbers rest = drain(resumed, 1);
    EXPECT_EQ(rest.size(), std::max(10 - 3 * taken, 0));
    EXPECT_EQ(rest, drain(original, 1));
    EXPECT_EQ(drain(resumed), drain(original));
  }
}

using LoaderOnGpu = GpuTest;

TEST_F(LoaderOnGpu, LeavesABadIndexForTheCallerToBeToldOf) {
  io::DataLoader loader(numbered(20), {.num_workers = 2, .device = kCuda});
  index_select(ones({2}, {.device = kCuda}), 0, tensor({5}, {.device = kCuda}));
  EXPECT_EQ(std::ranges::distance(loader.begin(), loader.end()), 20);
  EXPECT_THROW(synchronize(kCuda), Error);
}

TEST(LoaderErrors, RefusesAStateOfOtherBatches) {
  io::DataLoader saved(numbered(10), {.batch_size = 2}), other(numbered(10), {.batch_size = 3});
  drain(saved, 0, 1);
  EXPECT_REFUSED(other.load_state_dict(saved.state_dict()), "load_state_dict", "batch_size = 2, but now has 3");
  EXPECT_REFUSED(other.load_state_dict({}), "load_state_dict", "needs \"epoch\"");
  EXPECT_EQ(other.batch(), 0);
  drain(saved);
  other.load_state_dict(saved.state_dict());
  EXPECT_EQ(other.epoch(), 1);
}

TEST(LoaderErrors, NamesWhatIsWrong) {
  EXPECT_REFUSED(io::dataset(ones({3}), ones({4})), "dataset", "number of rows");
  EXPECT_REFUSED(io::dataset(ones({})), "dataset", "0-d");
  EXPECT_REFUSED(numbered(-1), "dataset", "negative");
  EXPECT_REFUSED(io::DataLoader(numbered(1), {.batch_size = 0}), "DataLoader", "batch_size");
  EXPECT_REFUSED(io::DataLoader(numbered(1), {.num_workers = -1}), "DataLoader", "num_workers");
  EXPECT_REFUSED(io::DataLoader(numbered(1), {.prefetch_factor = 0}), "DataLoader", "prefetch_factor");

  const auto run = [](const std::function<Tensor(int64_t)>& make) {
    io::DataLoader loader(io::dataset(4, [&](int64_t index) { return std::array{make(index)}; }),
                          {.batch_size = 2, .num_workers = 1});
    drain(loader);
  };
  EXPECT_REFUSED(run([](int64_t index) { return ones({index}); }), "dataset",
                 "(1) on cpu in sample 1, but float32 (0)");
  EXPECT_REFUSED(run([](int64_t) { return Tensor(); }), "dataset", "undefined");
  EXPECT_REFUSED(run([](int64_t) { return rand({2}); }), "dataset", "global generator");

  io::DataLoader loader(numbered(4));
  EXPECT_REFUSED(loader.seek(0, 5), "seek", "no batch 5");
  const auto position = loader.begin();
  EXPECT_REFUSED(loader.begin(), "DataLoader", "already running");
  EXPECT_REFUSED(loader.seek(0), "seek", "inside a loop");
}

}  // namespace
}  // namespace weft::testing
