#include <cstring>
#include <format>

#include "weft/io/event_record.h"
#include "weft/io/test_files.h"

namespace weft::testing {
namespace {

std::string hex(const std::string& bytes) {
  std::string text;
  for (const uint8_t byte : bytes) text += std::format("{:02x}", byte);
  return text;
}

// Each Event of a file, without the frame and the leading wall time.
std::vector<std::string> events_in(const std::string& bytes) {
  constexpr size_t kHead = 12, kTime = 9, kTail = 4;
  std::vector<std::string> events;
  for (uint64_t at = 0, length = 0; at < bytes.size(); at += kHead + length + kTail) {
    std::memcpy(&length, &bytes[at], sizeof length);
    events.push_back(hex(bytes.substr(at + kHead + kTime, length - kTime)));
  }
  return events;
}

// The expected bytes are from the tensorboard package's own RecordWriter.
TEST(EventRecord, MatchesTensorBoards) {
  EXPECT_EQ(hex(io::version_record({1.5, 300})),
            "1b000000000000001a0d9e1309000000000000f83f10ac021a0d627261696e2e4576656e743a320a8dc5e4");
  EXPECT_EQ(hex(io::restart_record({1.5, 300})), "100000000000000095fbfe1809000000000000f83f10ac023a020801713b788a");
  EXPECT_EQ(hex(io::scalar_record({1.5, 300}, "loss", 0.25)),
            "1b000000000000001a0d9e1309000000000000f83f10ac022a0d0a0b0a046c6f7373150000803e9908deed");
}

WEFT_DEVICE_SUITE(Summary);

TEST_P(Summary, LogsThePresentValuesInOrder) {
  std::string path, expected = io::version_record({}) + io::restart_record({0, 7});
  {
    io::SummaryWriter log(fresh_folder() / "runs/first", {.purge_step = 7});
    path = log.path();
    const Tensor counter = zeros({1}, on(kInt64));
    auto count = compile([&](int64_t step) { log.add_scalar("count", counter += 1, step); });
    for (int64_t step = 0; step < 1500; ++step) {
      count(step);
      log.add_scalar("rate", 0.5, step);
      expected += io::scalar_record({0, step}, "count", step + 1) + io::scalar_record({0, step}, "rate", 0.5);
    }
    log.add_scalar("on the host", ones({}, {kBFloat16, kCpu, true}), -1);
    const StreamGuard guard(Stream::side(device()));
    log.add_scalar("aside", full({}, 2, on()), 0);
    expected += io::scalar_record({0, -1}, "on the host", 1) + io::scalar_record({}, "aside", 2);
  }
  EXPECT_THAT(path, HasSubstr("runs/first/events.out.tfevents."));
  EXPECT_EQ(events_in(contents_of(path)), events_in(expected));
}

TEST_P(Summary, RecoversFromAFullDisk) {
  io::SummaryWriter log(fresh_folder());
  log.add_scalar("a", 1.0, 0);
  EXPECT_EQ(events_in(contents_of(log.path())).size(), 2) << "a number is written at once";
  log.add_scalar("b", ones({}, on()), 0);
  {
    const FileSizeLimit full_disk(fs::file_size(log.path()) + 5);
    EXPECT_REFUSED(log.add_scalar("c", 1.0, 0); log.flush(), "SummaryWriter", "File too large");
  }
  log.flush();
  std::string expected = io::version_record({});
  for (const char* tag : {"a", "b", "c"}) expected += io::scalar_record({}, tag, 1);
  EXPECT_EQ(events_in(contents_of(log.path())), events_in(expected));
}

using SummaryOnGpu = GpuTest;

TEST_F(SummaryOnGpu, LeavesABadIndexForTheCallerToBeToldOf) {
  io::SummaryWriter log(fresh_folder());
  log.add_scalar("a", index_select(ones({2}, {.device = kCuda}), 0, tensor({5}, {.device = kCuda})), 0);
  log.flush();
  EXPECT_THROW(synchronize(kCuda), Error);
}

TEST(SummaryErrors, NamesWhatIsWrong) {
  const fs::path folder = fresh_folder();
  io::SummaryWriter log(folder), second(folder);
  EXPECT_EQ(names_in(folder).size(), 2);
  EXPECT_REFUSED(log.add_scalar("a", ones({2}), 0), "add_scalar", "one element");
  EXPECT_REFUSED(log.add_scalar("a", Tensor(), 0), "add_scalar", "undefined");
  EXPECT_REFUSED(log.add_scalar("", 1.0, 0), "add_scalar", "empty");
  EXPECT_REFUSED(log.add_scalar("\xff", 1.0, 0), "add_scalar", "UTF-8");
  EXPECT_REFUSED(io::SummaryWriter{log.path()}, "SummaryWriter", "Not a directory");
  log.flush();
  EXPECT_EQ(events_in(contents_of(log.path())).size(), 1);
}

}  // namespace
}  // namespace weft::testing
