#include "weft/kernels/disk_cache.h"

#include <fstream>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

namespace fs = std::filesystem;

TEST(DiskCache, ReturnsWhatWasWrittenUnlessItIsDamaged) {
  const fs::path folder = ::testing::TempDir() + "damaged/kernels";
  const kernels::DiskCache cache(folder);
  EXPECT_EQ(cache.read("key"), std::nullopt);
  cache.write("key", std::string("a\0b", 3));
  EXPECT_EQ(cache.read("key"), std::string("a\0b", 3));
  EXPECT_EQ(cache.read("other"), std::nullopt);
  std::ofstream(fs::directory_iterator(folder)->path(), std::ios::app) << '!';
  EXPECT_EQ(cache.read("key"), std::nullopt);
}

TEST(DiskCache, DoesWithoutAFolderThatIsUnusableOrShared) {
  const fs::path folder = ::testing::TempDir() + "shared";
  const kernels::DiskCache cache(folder);
  cache.write("key", "value");
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  const kernels::DiskCache within_a_file(fs::directory_iterator(folder)->path() / "kernels");
  within_a_file.write("key", "value");
  EXPECT_EQ(within_a_file.read("key"), std::nullopt);
  fs::permissions(folder, fs::perms::all);
  EXPECT_EQ(cache.read("key"), std::nullopt);
}

}  // namespace
}  // namespace weft::testing
