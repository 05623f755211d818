#include "weft/io/test_files.h"

namespace weft::testing {
namespace {

using namespace std::string_literals;

// NumPy 2.4 wrote the files there, each from arange(6).reshape(2, 3).
const fs::path kSamples = "io/testdata";

std::string packed(const std::string& header, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string array_of(const char* descr, const char* shape, const std::string& data = "") {
  return packed(concat("{'descr': ", descr, ", 'fortran_order': False, 'shape': ", shape, ", }\n"), data);
}

std::string bytes_of(long double value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

TEST(Npy, ReadsWhatNumPyWrote) {
  const Tensor counting = arange(6, {kFloat32}).view({2, 3});
  for (const bool mmap : {false, true}) {
    const auto load = [&](const char* name) { return io::load_npy(kSamples / name, {.mmap = mmap}); };
    expect_identical(load("v1_float32.npy"), counting);
    expect_identical(load("v2_big_endian_int16.npy"), (counting - 3).to(kInt32));
    expect_identical(load("v3_fortran_big_endian_complex64.npy"), make_complex(counting, 2 * counting));
  }
}

TEST(Npy, ReadsOtherSpellingsAndTypes) {
  const auto load = [](const std::string& bytes) { return io::load_npy(file_of(bytes)); };
  EXPECT_THAT(load(array_of("'|b1'", "(2L,)", "\0\7"s)), Holds({0, 1}));
  EXPECT_THAT(load(packed(R"({"shape":(),"fortran_order":True,"descr":"u1"})", "\5")), Holds(5));
  EXPECT_THAT(load(array_of("'>f2'", "(1, 1)", "\x3e\0"s)), Holds({{1.5}}));
  EXPECT_EQ(load(array_of("'>u4'", "(0, 3)")).sizes(), Shape({0, 3}));
  expect_identical(load(array_of("'<f16'", "()", bytes_of(0.1))), tensor(0.1, {kFloat64}));
  expect_identical(load(array_of("'<c32'", "()", bytes_of(1) + bytes_of(2))),
                   tensor(std::complex(1.0, 2.0), {kComplex128}));
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string whole = contents_of(kSamples / "v2_big_endian_int16.npy");
  ASSERT_EQ(whole.size(), 140);
  for (size_t length = 0; length < whole.size(); ++length)
    EXPECT_REFUSED(io::load_npy(file_of(whole.substr(0, length))), "load_npy", "sample: the file is truncated")
        << length;
}

TEST(Npy, NamesWhatIsWrong) {
  const std::pair<std::string, const char*> cases[] = {
      {"PK\3\4", ".npz"},
      {"\x80\4\x95", "pickle"},
      {"version https://git-lfs.github.com", "Git LFS"},
      {"<!DOCTYPE html>", "HTML"},
      {"\x40\0\0\0\0\0\0\0{\"a\""s, "load_safetensors"},
      {"1,2,3\n", "magic string"},
      {"\x93NUMPY\4\0\0\0"s, "version 4"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "limit"},
      {array_of("'|O'", "(1,)"), "Python objects"},
      {array_of("[('x', '<f4')]", "(1,)"), "named fields"},
      {array_of("'<U3'", "(1,)"), "'<U3', which is not a type of number"},
      {array_of("''", "()", "xx"), "not a type of number"},
      {array_of("'<f4'", "(-1,)"), "expected a size"},
      {array_of("'<f4'", "(4294967296, 4294967296)"), "2^48"},
      {array_of("'<f4'", "(100000000000,)"), "truncated"},
      {array_of("'|u1'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)", "x"), "16"},
      {array_of("'|u1'", "(1,)", "xx"), "1 bytes after"},
      {array_of("'<f16'", "()", bytes_of(0.1L)), "cannot hold exactly"},
      {packed("{'descr': '<f4'}"), "needs 'descr', 'fortran_order' and 'shape'"},
      {packed("{'descr': '<f4"), "malformed"},
      {packed("{'shape': (), 'shape': ()}"), "twice"},
      {packed("{'other': 1}"), "unknown key"},
  };
  for (const auto& [bytes, cause] : cases) EXPECT_REFUSED(io::load_npy(file_of(bytes)), "load_npy", cause) << cause;
  EXPECT_REFUSED(io::load_npy(fresh_folder()), "load_npy", "this is a folder");
}

WEFT_DEVICE_SUITE(SaveNpy);

TEST_P(SaveNpy, WritesTheSameBytesAsNumPy) {
  const fs::path path = fresh_folder() / "a.npy";
  io::save_npy(path, arange(6, on()).view({2, 3}));
  EXPECT_EQ(contents_of(path), contents_of(kSamples / "v1_float32.npy"));
}

TEST_P(SaveNpy, KeepsLogicalValuesOfEveryViewAndDType) {
  const fs::path path = fresh_folder() / "a.npy";
  StateDict tensors = awkward_tensors(device());
  for (const DType dtype : kAllDTypes) tensors[concat(dtype)] = (rand({7}, on()) * 100).to(dtype);
  for (const auto& [name, tensor] : tensors) {
    SCOPED_TRACE(name);
    io::save_npy(path, tensor);
    expect_identical(io::load_npy(path), tensor.dtype() == kBFloat16 ? tensor.to(kFloat32) : tensor);
  }
}

TEST_P(SaveNpy, LeavesThePreviousFileWhenItFails) {
  const fs::path path = file_of("previous");
  const Tensor large = ones({1000}, on());
  EXPECT_REFUSED(io::save_npy(path, Tensor()), "save_npy", "undefined");
  {
    const FileSizeLimit full_disk(1000);
    EXPECT_REFUSED(io::save_npy(path, large), "save_npy", "File too large");
  }
  EXPECT_EQ(contents_of(path), "previous");
}

}  // namespace
}  // namespace weft::testing
