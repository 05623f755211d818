#include <zlib.h>

#include <filesystem>
#include <fstream>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using namespace std::string_literals;

const std::string kSample = "\0\0\10\2\0\0\0\2\0\0\0\3\1\2\3\4\5\377"s;

std::string file_of(const std::string& bytes, bool is_gzipped = false) {
  const std::string path = ::testing::TempDir() + "sample.idx";
  gzFile file = gzopen(path.c_str(), is_gzipped ? "wb" : "wbT");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  return path;
}

TEST(Idx, ReadsPlainAndGzippedFiles) {
  for (const bool is_gzipped : {false, true})
    EXPECT_THAT(io::load_idx(file_of(kSample, is_gzipped)), Holds({{1, 2, 3}, {4, 5, 255}}));
}

TEST(Idx, RefusesEveryTruncation) {
  for (const bool is_gzipped : {false, true}) {
    const std::string path = file_of(kSample, is_gzipped);
    for (size_t length = std::filesystem::file_size(path); length-- > 0;) {
      std::filesystem::resize_file(path, length);
      EXPECT_REFUSED(io::load_idx(path), "load_idx", "sample.idx: the file is truncated") << length;
    }
  }
}

TEST(Idx, VerifiesGzipsChecksum) {
  const std::string path = file_of(kSample, true);
  std::fstream(path).seekp(-8, std::ios::end) << "oops";
  EXPECT_REFUSED(io::load_idx(path), "load_idx", "sample.idx: the compressed data is damaged");
}

TEST(Idx, NamesWhatIsWrong) {
  EXPECT_REFUSED(io::load_idx("absent.idx"), "load_idx", "absent.idx: No such file");
  EXPECT_REFUSED(io::load_idx(::testing::TempDir()), "load_idx", "this is a folder");
  EXPECT_REFUSED(io::load_idx(file_of("<html>")), "load_idx", "not an IDX file, but an HTML");
  EXPECT_REFUSED(io::load_idx(file_of("<html>", true)), "load_idx", "decompresses to is not an IDX file");
  EXPECT_REFUSED(io::load_idx(file_of("\0\0\10\21"s + std::string(17 * 4, '\0'))), "load_idx", "at most 16 dimensions");
  EXPECT_REFUSED(io::load_idx(file_of("\0\0\15\1\0\0\0\0"s)), "load_idx", "not unsigned bytes");
  EXPECT_REFUSED(io::load_idx(file_of(kSample + "x")), "load_idx", "more data");
  EXPECT_REFUSED(io::load_idx(file_of("\0\0\10\2\0\177\0\0\0\177\0\0"s)), "load_idx", "truncated");
  EXPECT_REFUSED(io::load_idx(file_of("\0\0\10\2\177\0\0\0\177\0\0\0"s)), "load_idx", "2^48");
}

}  // namespace
}  // namespace weft::testing
