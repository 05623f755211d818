#include "weft/io/test_files.h"

namespace weft::testing {
namespace {

using namespace std::string_literals;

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
  for (const bool mmap : {false, true}) {
    const auto [tensors, metadata] = io::load_safetensors(file_of(sample()), {.mmap = mmap});
    EXPECT_EQ(metadata.at("by"), "é");
    EXPECT_THAT(tensors.at("z").sum(), Holds(2));
    EXPECT_THAT(tensors.at("unaligned"), Holds(1.5));
    EXPECT_EQ(tensors.at("none").sizes(), Shape({2, 0}));
    EXPECT_THAT(tensors.at("a"), Holds({{1, -2}}));
    EXPECT_EQ(tensors.at("a").dtype(), kBFloat16);
  }
}

TEST(Safetensors, RefusesEveryTruncation) {
  for (size_t length = 0; length < sample().size(); ++length) {
    EXPECT_REFUSED(io::load_safetensors(file_of(sample().substr(0, length))), "load_safetensors",
                   "sample: the file is truncated");
  }
}

TEST(Safetensors, NamesWhatIsWrong) {
  const auto only = [](const std::string& entries, const std::string& data = "") {
    return packed('{' + entries + '}', data);
  };
  const std::pair<std::string, const char*> cases[] = {
      {"PK\3\4...........", "zip archive"},
      {"\x1f\x8b\x08\0\0\0\0\0\0\3"s, "gzip"},
      {"version https://git-lfs", "Git LFS"},
      {"\n<!DOCTYPE html>", "HTML"},
      {"\x80\2\x8a\nl\xfc\x9c\x46\xf9", "pickle"},
      {"\x93NUMPY\1\0v\0"s, "load_npy"},
      {"Entry not found", "not a safetensors file"},
      {"\x01\xe1\xf5\x05\0\0\0\0{"s, "100000001 bytes, past the limit of 100 MB"},
      {only(entry("a", "U8", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", 0, 1), "x"), "at most 16 dimensions"},
      {packed("{"), "not valid JSON"},
      {packed("[]"), "not a JSON object"},
      {packed("{\"a\":" + std::string(10000, '[')), "nested too deeply"},
      {only(entry("a", "U64", "1", 0, 8), std::string(8, '\xff')), "int64, the nearest of Weft's dtypes, cannot hold"},
      {only(R"("__metadata__":{"a":1})"), "metadata"},
      {only(R"("a":3)"), "needs a dtype"},
      {only(entry("a", "F4", "2", 0, 1), "x"), "\"a\" has dtype \"F4\""},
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

TEST(Safetensors, ReadsVeryManyTensors) {
  constexpr int kCount = 100'000;
  std::string header = "{";
  for (int i = 0; i < kCount; ++i) header += entry(std::to_string(i).c_str(), "U8", "", i, i + 1) + ',';
  header.back() = '}';
  EXPECT_EQ(io::load_safetensors(file_of(packed(header, std::string(kCount, 'x')))).tensors.size(), kCount);
}

TEST(Safetensors, WidensTypesThatWeftLacks) {
  const auto load = [](const char* dtype, const char* shape, const std::string& data) {
    return io::load_safetensors(file_of(packed('{' + entry("a", dtype, shape, 0, data.size()) + '}', data)))
        .tensors.at("a");
  };
  const auto bfloat16 = [](const TensorLiteral& values) { return tensor(values, {kBFloat16}); };
  expect_identical(load("I8", "2", "\x80\x7f"), tensor({-128, 127}, {kInt32}));
  expect_identical(load("I16", "", "\xfe\xff"), tensor(-2, {kInt32}));
  expect_identical(load("U16", "", "\xfe\xff"), tensor(65534, {kInt32}));
  expect_identical(load("U32", "", "\xff\xff\xff\xff"), tensor(4294967295));
  expect_identical(load("U64", "", "\1\0\0\0\1\0\0\0"s), tensor(4294967297));
  expect_identical(load("F8_E4M3", "4", "\x01\xb8\x7e\x7f"), bfloat16({0x1p-9, -1, 448, kNan}));
  expect_identical(load("F8_E5M2", "3", "\x01\x7b\xfc"), bfloat16({0x1p-16, 57344, -kInf}));
  expect_identical(load("F8_E4M3FNUZ", "2", "\x7f\x80"), bfloat16({240, kNan}));
  expect_identical(load("F8_E5M2FNUZ", "2", "\x01\x7f"), bfloat16({0x1p-17, 57344}));
  expect_identical(load("F8_E8M0", "3", "\x7f\xfe\xff"), bfloat16({1, 0x1p127, kNan}));
}

TEST(Safetensors, KeepsItsValuesWhenTheFileIsOverwritten) {
  const fs::path path = fresh_folder() / "a";
  io::save_safetensors(path, {{"x", ones({100'000})}});
  const Tensor x = io::load_safetensors(path).tensors.at("x");
  write_file(path, "short");
  EXPECT_THAT(x.sum(), Holds(100'000));
}

TEST(Safetensors, MapsWithoutCopyingOrChangingTheFile) {
  const fs::path path = fresh_folder() / "a";
  io::save_safetensors(path, {{"a", ones({3})}, {"b", ones({100'000})}});
  const std::string saved = contents_of(path);
  const int64_t live = memory_stats(kCpu).live_bytes;
  const StateDict mapped = io::load_safetensors(path, {.mmap = true}).tensors;
  EXPECT_EQ(memory_stats(kCpu).live_bytes, live);
  mapped.at("b") += 1;
  EXPECT_TRUE(contents_of(path) == saved);
  io::save_safetensors(path, {{"only", mapped.at("b")}});
  EXPECT_THAT(mapped.at("a"), Holds({1, 1, 1}));
  EXPECT_THAT(io::load_safetensors(path).tensors.at("only").sum(), Holds(200'000));
}

WEFT_DEVICE_SUITE(SaveSafetensors);

TEST_P(SaveSafetensors, WritesTheFormat) {
  const fs::path path = fresh_folder() / "a";
  io::save_safetensors(path, {{"a", tensor({1, 2}, on(kUInt8))}, {"b", tensor(1.5, on())}}, {{"k", "v"}});
  EXPECT_EQ(contents_of(path),
            packed(R"({"__metadata__":{"k":"v"},"a":{"data_offsets":[4,6],"dtype":"U8","shape":[2]},)"
                   R"("b":{"data_offsets":[0,4],"dtype":"F32","shape":[]}}      )",
                   "\0\0\xc0\x3f\1\2"s));
}

WEFT_TEST_BOTH_MODES(SaveSafetensors, KeepsLogicalValuesOfEveryViewAndDType) {
  StateDict tensors = awkward_tensors(device());
  for (const DType dtype : kAllDTypes) {
    if (dtype != kComplex128) tensors[concat(dtype)] = (rand({3, 5}, on()) * 100).to(dtype);
  }
  const fs::path path = fresh_folder() / "a";
  io::save_safetensors(path, tensors, {{"é", "\n\""}});
  for (const bool mmap : {false, true}) {
    const io::Safetensors loaded = io::load_safetensors(path, {.mmap = mmap});
    expect_identical(loaded.tensors, tensors);
    EXPECT_THAT(loaded.tensors.at("expanded").to(device()), Holds({{7, 8, 9}, {7, 8, 9}}));
    EXPECT_EQ(loaded.metadata, io::Metadata({{"é", "\n\""}}));
  }
  io::save_safetensors(path, {});
  EXPECT_TRUE(io::load_safetensors(path).tensors.empty());
}

TEST_P(SaveSafetensors, StreamsALargeViewInPieces) {
  const Tensor large = arange(3001 * 3000, on(kInt64)).view({1, 3001, 3000}).mT();
  const fs::path path = fresh_folder() / "a";
  reset_peak_memory(kCpu);
  io::save_safetensors(path, {{"large", large}});
  EXPECT_LT(memory_stats(kCpu).peak_bytes - memory_stats(kCpu).live_bytes, 36 << 20);
  EXPECT_TRUE((io::load_safetensors(path).tensors.at("large").to(device()) == large).all().item<bool>());
}

TEST_P(SaveSafetensors, LeavesThePreviousFileWhenItFails) {
  const fs::path folder = fresh_folder(), path = write_file(folder / "a", "previous");
  const Tensor x = ones({10'000}, on());
  const auto expect_refused = [&](const StateDict& tensors, const char* cause) {
    EXPECT_REFUSED(io::save_safetensors(path, tensors), "save_safetensors", cause);
  };
  expect_refused({{"z", x.to(kComplex128)}}, "\"z\" is complex128");
  expect_refused({{"z", Tensor()}}, "\"z\" is undefined");
  expect_refused({{"__metadata__", x}}, "for itself");
  expect_refused({{"\xff", x}}, "UTF-8");
  EXPECT_REFUSED(io::save_safetensors(folder, {}), "save_safetensors", "not a regular file");
  EXPECT_REFUSED(io::save_safetensors(folder / "absent/a", {}), "save_safetensors", "No such file");
  {
    const FileSizeLimit full_disk(1000);
    expect_refused({{"x", x}}, "File too large");
  }
  EXPECT_THAT(names_in(folder), ElementsAre("a"));
  expect_killed([&] {
    const FileSizeLimit limit(1000, true);
    io::save_safetensors(path, {{"x", x}});
  });
  EXPECT_EQ(contents_of(path), "previous");
}

TEST(Safetensors, KeepsPermissionsAndDoesNotWriteThroughLinks) {
  const fs::path folder = fresh_folder(), blob = write_file(folder / "blob", "shared");
  fs::create_symlink(blob, folder / "link");
  io::save_safetensors(folder / "link", {});
  EXPECT_EQ(contents_of(blob), "shared");
  fs::permissions(blob, fs::perms(0660));
  io::save_safetensors(blob, {});
  EXPECT_EQ(fs::status(blob).permissions(), fs::perms(0660));
}

}  // namespace
}  // namespace weft::testing
