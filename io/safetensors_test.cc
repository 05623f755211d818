#include <ctime>
#include <fstream>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using namespace std::string_literals;

std::string file_of(const std::string& bytes) {
  const std::string path = ::testing::TempDir() + "sample.safetensors";
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string packed(const std::string& header, const std::string& data = "") {
  const auto length = std::bit_cast<std::array<char, 8>>(header.size());
  return std::string(length.begin(), length.end()) + header + data;
}

std::string entry(const char* name, const char* dtype, const char* shape, int begin, int end) {
  return concat('"', name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape, R"(],"data_offsets":[)", begin, ',', end,
                "]}");
}

std::string sample() {
  return packed(
      concat(R"({"__metadata__":{"by":"é"},)", entry("z", "BOOL", "3", 0, 3), ',', entry("unaligned", "F32", "", 3, 7),
             ',', entry("none", "I64", "2,0", 7, 7), ',', entry("a", "BF16", "1,2", 7, 11), "}   "),
      "\0\1\5\0\0\xc0\x3f\x80\x3f\0\xc0"s);
}

TEST(Safetensors, ReadsValuesAndMetadata) {
  const auto [tensors, metadata] = io::load_safetensors(file_of(sample()));
  EXPECT_EQ(metadata.at("by"), "é");
  EXPECT_THAT(tensors.at("z").sum(), Holds(2));
  EXPECT_THAT(tensors.at("unaligned"), Holds(1.5));
  EXPECT_EQ(tensors.at("none").sizes(), Shape({2, 0}));
  EXPECT_THAT(tensors.at("a"), Holds({{1, -2}}));
  EXPECT_EQ(tensors.at("a").dtype(), kBFloat16);
}

TEST(Safetensors, RefusesEveryTruncation) {
  for (size_t length = 0; length < sample().size(); ++length) {
    EXPECT_REFUSED(io::load_safetensors(file_of(sample().substr(0, length))), "load_safetensors",
                   "sample.safetensors: the file is truncated");
  }
}

TEST(Safetensors, NamesWhatIsWrong) {
  const auto only = [](const std::string& entries, const std::string& data = "") {
    return packed('{' + entries + '}', data);
  };
  const std::pair<std::string, const char*> cases[] = {
      {"PK\3\4...........", "zip archive"},
      {"version https://git-lfs", "Git LFS"},
      {"<!DOCTYPE html>", "not a safetensors file"},
      {packed("{"), "not valid JSON"},
      {packed("[]"), "not a JSON object"},
      {packed(std::string(10000, '[')), "nested too deeply"},
      {only(R"("__metadata__":{"a":1})"), "metadata"},
      {only(R"("a":3)"), "needs a dtype"},
      {only(entry("a", "F8_E4M3", "1", 0, 1), "x"), "\"a\" has dtype \"F8_E4M3\""},
      {only(entry("a", "U8", "-1", 0, 1), "x"), "none negative"},
      {only(entry("a", "U8", "4294967296,4294967296", 0, 0)), "2^48"},
      {only(entry("a", "F32", "2", 0, 4), "xxxx"), "does not fill"},
      {only(entry("a", "U8", "2000000000", 0, 2000000000)), "truncated"},
      {only(entry("a", "U8", "1", 1, 2), "xx"), "gap"},
      {only(entry("a", "U8", "2", 0, 2) + ',' + entry("b", "U8", "1", 1, 2), "xx"), "overlaps"},
      {only(entry("a", "U8", "1", 0, 1) + ',' + entry("a", "U8", "1", 0, 1), "x"), "twice"},
      {only(entry("a", "U8", "1", 0, 1), "xx"), "after its last tensor"},
  };
  for (const auto& [bytes, cause] : cases)
    EXPECT_REFUSED(io::load_safetensors(file_of(bytes)), "load_safetensors", cause) << cause;
  EXPECT_REFUSED(io::load_safetensors("absent.safetensors"), "load_safetensors", "absent.safetensors: No such file");
}

// Quadratic work would take a minute or more.
TEST(Safetensors, ReadsVeryManyTensors) {
  constexpr int kCount = 100'000;
  std::string header = "{";
  for (int i = 0; i < kCount; ++i) header += entry(std::to_string(i).c_str(), "U8", "", i, i + 1) + ',';
  header.back() = '}';
  const std::clock_t start = std::clock();
  EXPECT_EQ(io::load_safetensors(file_of(packed(header, std::string(kCount, 'x')))).tensors.size(), kCount);
  EXPECT_LT(std::clock() - start, 20 * CLOCKS_PER_SEC);
}

}  // namespace
}  // namespace weft::testing
