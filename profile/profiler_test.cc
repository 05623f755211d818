#include <fstream>
#include <future>
#include <nlohmann/json.hpp>

#include "weft/core/instruction.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using Json = nlohmann::json;
using ::testing::Pair;

template <class Row>
std::vector<std::pair<std::string, int64_t>> counts_of(const std::vector<Row>& rows) {
  std::vector<std::pair<std::string, int64_t>> counts;
  for (const Row& row : rows) counts.emplace_back(row.name, row.count);
  return counts;
}

WEFT_DEVICE_SUITE(Profiling);

TEST_P(Profiling, CountsAndTimesEachOpOfItsThread) {
  const Tensor x = ones({256, 256}, on());
  Profiler profiler;
  matmul(exp(exp(x)), x);
  std::async(std::launch::async, [&] { sin(x); }).get();
  const Profile profile = profiler.stop();
  cos(x);
  ASSERT_THAT(counts_of(profile.ops), ElementsAre(Pair("exp", 2), Pair("matmul", 1)));
  EXPECT_EQ(profile.ops[1].device, device());
  EXPECT_EQ(profile.ops[1].backend, backend_of("matmul", [&] { matmul(x, x); }));
  EXPECT_GT(profile.ops[1].device_microseconds, 0);
  EXPECT_DOUBLE_EQ(profile.ops[0].device_microseconds,
                   profile.launches[0].on_device.length() + profile.launches[1].on_device.length());
}

TEST_P(Profiling, KeepsAStreamsLaunchesInOrder) {
  const Tensor x = zeros({1000}, on());
  Profiler profiler;
  for (int i = 0; i < 3000; ++i) x.add_(1);
  const Profile profile = profiler.stop();
  EXPECT_THAT(x, IsNear(full({1000}, 3000.0)));
  ASSERT_EQ(profile.launches.size(), 3000);
  double latest = 0;
  for (const Profile::Launch& launch : profile.launches) {
    ASSERT_LE(latest, launch.on_device.start);
    ASSERT_LE(launch.on_device.start, launch.on_device.end);
    latest = launch.on_device.end;
  }
}

TEST_P(Profiling, SeesFusedKernelsAndGivesTheGraphBack) {
  const Tensor x = randn({64, 64}, on());
  const auto body = [&] { return sin(exp(matmul(x, x) / 64)); };
  auto step = compile(body);
  const Tensor expected = body();
  for (int i = 0; i < 3; ++i) step();
  Profiler profiler;
  step();
  const Tensor result = step();
  EXPECT_THAT(counts_of(profiler.stop().ops), ElementsAre(Pair("matmul", 2), Pair(HasSubstr("exp + sin"), 2)));
  EXPECT_THAT(result, IsNear(expected, 1e-4));
  for (int i = 0; i < 3; ++i) step();
  EXPECT_EQ(step.report()[0].used_cuda_graph, device().is_cuda());
  EXPECT_EQ(step.plans_built(), 1);
}

TEST_P(Profiling, FindsPeakMemoryAndLeavesTheAllocatorsAlone) {
  constexpr int64_t kFloats = 1 << 20;
  ones({8 * kFloats}, on());
  const MemoryStats before = memory_stats(device());
  Profiler profiler;
  exp(ones({kFloats}, on()));
  ones({8}, on());
  const Profile profile = profiler.stop();
  ASSERT_EQ(profile.peaks.size(), 1);
  EXPECT_EQ(profile.peaks[0].device, device());
  EXPECT_EQ(profile.peaks[0].bytes, before.live_bytes + 2 * kFloats * 4);
  EXPECT_EQ(memory_stats(device()).peak_bytes, before.peak_bytes);
}

TEST_P(Profiling, RangesNestAndSumTheirKernels) {
  const Tensor x = ones({64}, on());
  const ProfileRange too_early("too early");
  Profiler profiler;
  for (int i = 0; i < 2; ++i) {
    const ProfileRange step("step");
    exp(x);
    const ProfileRange inner("inner");
    sin(x);
  }
  const ProfileRange still_open("open");
  const Profile profile = profiler.stop();
  ASSERT_THAT(counts_of(profile.ranges), ElementsAre(Pair("step", 2), Pair("step/inner", 2), Pair("open", 1)));
  const double exps = profile.ops[0].device_microseconds, sines = profile.ops[1].device_microseconds;
  EXPECT_NEAR(profile.ranges[0].device_microseconds, exps + sines, 1e-3);
  EXPECT_DOUBLE_EQ(profile.ranges[1].device_microseconds, sines);
  EXPECT_EQ(profile.ranges[2].device_microseconds, 0);
  EXPECT_GE(profile.ranges[0].host_microseconds, profile.ranges[1].host_microseconds);
}

TEST_P(Profiling, BoundsTheTimelineButNotTheTotals) {
  const Tensor x = ones({8}, on());
  Profiler profiler({.max_trace_events = 4});
  for (int i = 0; i < 10; ++i) {
    const ProfileRange range("step");
    exp(x);
  }
  const Profile profile = profiler.stop();
  EXPECT_THAT(counts_of(profile.ops), ElementsAre(Pair("exp", 10)));
  EXPECT_THAT(counts_of(profile.ranges), ElementsAre(Pair("step", 10)));
  EXPECT_EQ(profile.launches.size() + profile.visits.size(), 4);
  EXPECT_THAT(concat(profile), HasSubstr("leaves out 16"));
}

TEST_P(Profiling, SavesATraceWithAnyNames) {
  const Tensor x = ones({1 << 16}, on());
  Profiler profiler;
  {
    const ProfileRange range("\"a\"\\\n\xff");
    exp(x);
  }
  const Profile profile = profiler.stop();
  const std::string path = ::testing::TempDir() + "/trace.json";
  profile.save_trace(path);

  std::map<int, std::string> tracks;
  std::vector<std::pair<std::string, std::string>> slices;
  std::vector<int64_t> memory;
  const Json trace = Json::parse(std::ifstream(path));
  for (const Json& event : trace.at("traceEvents")) {
    if (event.at("ph") == "M") tracks[event.at("tid")] = event.at("args").at("name");
    if (event.at("ph") == "X") slices.emplace_back(tracks.at(event.at("tid")), event.at("name"));
    if (event.at("ph") == "C") memory.push_back(event.at("args").at("bytes"));
  }
  EXPECT_THAT(slices, ElementsAre(Pair("host", "\"a\"\\\n\uFFFD"), Pair("host", "exp"),
                                  Pair(concat(device(), " stream 0"), "exp")));
  EXPECT_THAT(memory, ElementsAre(profile.peaks[0].bytes));
  EXPECT_REFUSED(profile.save_trace(path + "/no/folder"), "Profile::save_trace", "no/folder");
}

TEST_P(Profiling, StopsWhileALaterWatcherGoesOn) {
  const Tensor x = ones({8}, on());
  Profiler profiler;
  {
    const LaunchLog log;
    exp(x);
    EXPECT_THAT(counts_of(profiler.stop().ops), ElementsAre(Pair("exp", 1)));
    exp(x);
    EXPECT_EQ(log.entries().size(), 2);
  }
  EXPECT_FALSE(LaunchWatcher::is_any_open());
}

using ProfilingStreams = GpuTest;

TEST_F(ProfilingStreams, GivesEachATrack) {
  const Stream side = Stream::side(kCuda);
  Profiler profiler;
  ones({8}, {.device = kCuda});
  ones({8});
  const StreamGuard guard(side);
  ones({8}, {.device = kCuda});
  const Profile profile = profiler.stop();
  EXPECT_THAT(profile.streams, ElementsAre(Not(side), Stream(), side));
  EXPECT_THAT(counts_of(profile.ops), ElementsAre(Pair("fill", 2), Pair("fill", 1)));
}

TEST(Profiler, GoesOnAfterAKernelThrows) {
  const Tensor x = ones({4}), indices = tensor({9});
  Profiler profiler;
  EXPECT_THROW(index_select(x, 0, indices), Error);
  exp(x);
  EXPECT_THAT(counts_of(profiler.stop().ops), ElementsAre(Pair("exp", 1)));
}

TEST(Profiler, RefusesMisuse) {
  EXPECT_REFUSED(Profiler({.max_trace_events = -1}), "Profiler", "negative");
  Profiler profiler;
  EXPECT_REFUSED(Profiler(), "Profiler", "already has one");
  EXPECT_REFUSED(std::async(std::launch::async, [&] { profiler.stop(); }).get(), "Profiler::stop", "another thread");
  profiler.stop();
  EXPECT_REFUSED(profiler.stop(), "Profiler::stop", "already stopped");
}

TEST(Profiler, MayBeDestroyedOnAnotherThread) {
  auto abandoned = std::make_unique<Profiler>();
  std::async(std::launch::async, [&] { abandoned.reset(); }).get();
  const Tensor x = ones({3}) + 1;
  EXPECT_FALSE(LaunchWatcher::is_any_open());
  Profiler next;
  exp(x);
  EXPECT_EQ(next.stop().ops.size(), 1);
}

TEST(Profile, PrintsTheSlowestOpFirst) {
  const Profile profile{.ops = {{"add + relu", "weft", kCpu, 4, 500}, {"matmul", "cublaslt", kCuda, 2, 1500}},
                        .ranges = {{"step", 2, 250, 2000}},
                        .peaks = {{kCuda, 3 << 19}}};
  EXPECT_EQ(concat(profile), R"( device ms  share    count    each us  device   backend   op
     1.500  75.0%        2      750.0  cuda:0   cublaslt  matmul
     0.500  25.0%        4      125.0  cpu      weft      add + relu
     2.000 in all

 device ms    host ms    count  range
     2.000      0.250        2  step

Peak memory on cuda:0: 1.5 MiB
)");
}

}  // namespace
}  // namespace weft::testing
