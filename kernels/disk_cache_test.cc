#include "weft/kernels/disk_cache.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <deque>
#include <random>

#include "weft/io/test_files.h"
#include "weft/tests/child_process.h"

namespace weft::testing {
namespace {

using kernels::DiskCache;

constexpr int kProcesses = 8, kKeys = 40;

std::string key_of(int number) { return concat("key ", number); }
std::string value_of(int number) { return concat(number, '\0', std::string(500 * (number % kKeys), 'v')); }

// Uses the cache as the compiler does, and says whether the value was there.
bool fetch(const DiskCache& cache, int number) {
  const std::optional<std::string> found = cache.read(key_of(number));
  if (!found) cache.write(key_of(number), value_of(number));
  EXPECT_TRUE(!found || found == value_of(number)) << number;
  return found.has_value();
}

int hits_among_all_keys(const DiskCache& cache) {
  int hits = 0;
  for (int number = 0; number < kKeys; ++number) hits += fetch(cache, number);
  return hits;
}

void run_in_processes(const std::function<void(int)>& body) {
  std::deque<ChildProcess> children;
  for (int process = 0; process < kProcesses; ++process) children.emplace_back([&, process] { body(process); });
  for (ChildProcess& child : children) EXPECT_TRUE(child.join());
}

// Spoils a file in one of the ways that disks, crashes and people do. Other processes may be replacing it.
void damage(const fs::path& path, std::mt19937& random) {
  std::string bytes = contents_of(path);
  if (bytes.empty()) return;
  const size_t at = random() % bytes.size();
  const std::string spoiled[] = {"", bytes.substr(0, at), bytes + '!', std::string(bytes.size(), '\0'),
                                 std::string(bytes).replace(at, 1, 1, static_cast<char>(bytes[at] ^ 4))};
  write_file(path, spoiled[random() % std::size(spoiled)]);
}

// Permission bits then stop root too.
void drop_privileges() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
  ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
}

class DiskCacheTest : public ::testing::Test {
 protected:
  fs::path only_entry() const { return fs::directory_iterator(folder_)->path(); }

  const fs::path folder_ = fresh_folder() / "weft/kernels";
  const DiskCache cache_{folder_};
};

TEST_F(DiskCacheTest, MissesAndRepairsEveryDamagedEntry) {
  EXPECT_EQ(hits_among_all_keys(cache_), 0);
  EXPECT_EQ(hits_among_all_keys(cache_), kKeys);
  std::mt19937 random(1);
  for (const std::string& name : names_in(folder_)) damage(folder_ / name, random);
  EXPECT_EQ(hits_among_all_keys(cache_), 0);
  EXPECT_EQ(hits_among_all_keys(cache_), kKeys);
}

TEST_F(DiskCacheTest, MissesWhateverElseTakesAnEntrysPlace) {
  fetch(cache_, 2);
  const fs::path other = folder_.parent_path() / "other";
  fs::rename(only_entry(), other);
  fetch(cache_, 1);
  const fs::path entry = only_entry();
  fs::rename(other, entry);
  EXPECT_FALSE(fetch(cache_, 1));
  fs::resize_file(entry, uint64_t{1} << 36);
  EXPECT_FALSE(fetch(cache_, 1));
  fs::remove(entry);
  ASSERT_EQ(mkfifo(entry.c_str(), S_IRWXU), 0);
  EXPECT_FALSE(fetch(cache_, 1));
  fs::remove(entry);
  fs::create_directory(entry);
  EXPECT_FALSE(fetch(cache_, 1));
  EXPECT_EQ(names_in(folder_).size(), 1);
}

TEST_F(DiskCacheTest, IsPrivateToItsUser) {
  const mode_t previous = umask(0);
  fetch(cache_, 1);
  umask(previous);
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms(0700));
  EXPECT_EQ(fs::status(only_entry()).permissions(), fs::perms(0600));
  for (const fs::path& path : {only_entry(), folder_}) {
    for (const fs::perms writer : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(path, writer, fs::perm_options::add);
      EXPECT_EQ(cache_.read(key_of(1)), std::nullopt) << path;
      fs::permissions(path, writer, fs::perm_options::remove);
    }
    EXPECT_TRUE(fetch(cache_, 1));
    // Only root can give a file away.
    if (chown(path.c_str(), geteuid() + 1, -1) != 0) continue;
    EXPECT_EQ(cache_.read(key_of(1)), std::nullopt) << path;
    ASSERT_EQ(chown(path.c_str(), geteuid(), -1), 0);
  }
  fs::permissions(folder_, fs::perms::all);
  fetch(cache_, 2);
  EXPECT_EQ(names_in(folder_).size(), 1);
}

TEST_F(DiskCacheTest, KeepsWhatWasUsedLastWithinItsLimit) {
  constexpr uint64_t kMostBytes = 2 << 20;
  const DiskCache small(folder_, kMostBytes);
  fetch(small, 0);
  const fs::path draft = write_file(only_entry().string() + ".0123456789abcdef", "of a killed process");
  const fs::path foreign = write_file(folder_ / "0123456789abcdef.txt", "the user's own");
  for (int number = 1; number < 600; ++number) {
    fetch(small, number);
    ASSERT_TRUE(fetch(small, 0)) << number;
    // Files' times can be coarser than this loop.
    if (number % 20 == 0) usleep(10'000);
  }
  uint64_t bytes = 0;
  for (const auto& entry : fs::directory_iterator(folder_)) bytes += entry.file_size();
  EXPECT_LT(bytes, kMostBytes);
  EXPECT_GT(bytes, kMostBytes / 4);
  EXPECT_FALSE(fs::exists(draft));
  EXPECT_TRUE(fs::exists(foreign));
}

TEST_F(DiskCacheTest, EightProcessesNeverSeeHalfAnEntry) {
  hits_among_all_keys(cache_);
  run_in_processes([&](int /*process*/) {
    for (int round = 0; round < 100; ++round) {
      cache_.write(key_of(kKeys - 1), value_of(kKeys - 1));
      ASSERT_TRUE(fetch(cache_, kKeys - 1));
    }
  });
  EXPECT_EQ(names_in(folder_).size(), kKeys);
}

TEST_F(DiskCacheTest, EightProcessesFillDamageTrimAndDeleteItAtOnce) {
  const DiskCache small(folder_, 400'000);
  run_in_processes([&](int process) {
    std::mt19937 random(process);
    int hits = 0;
    for (int round = 0; round < 300; ++round) {
      hits += fetch(small, random() % kKeys);
      std::error_code ignored;
      const fs::directory_iterator first(folder_, ignored);
      if (round % 10 == 0 && first != fs::directory_iterator()) damage(*first, random);
      if (round == 30 * process) fs::remove_all(folder_, ignored);
    }
    EXPECT_GT(hits, 0);
  });
}

TEST_F(DiskCacheTest, EightProcessesReadItWhenItIsReadOnlyOrFull) {
  for (int number = 0; number < kKeys / 2; ++number) fetch(cache_, number);
  const std::set<std::string> before = names_in(folder_);
  run_in_processes([&](int process) {
    const FileSizeLimit full_disk(1000 * process);
    EXPECT_EQ(hits_among_all_keys(cache_), kKeys / 2);
  });
  fs::permissions(folder_, fs::perms(0500));
  run_in_processes([&](int /*process*/) {
    drop_privileges();
    EXPECT_EQ(hits_among_all_keys(cache_), kKeys / 2);
    for (const fs::path& unusable : {folder_ / "within", only_entry() / "within", fs::path()})
      EXPECT_EQ(hits_among_all_keys(DiskCache(unusable)) + hits_among_all_keys(DiskCache(unusable)), 0);
  });
  fs::permissions(folder_, fs::perms(0700));
  EXPECT_EQ(names_in(folder_), before);
}

using KernelCache = GpuTest;

// The next test runs this in each of its processes.
TEST_F(KernelCache, ComputesWhatTheCpuDoes) {
  const auto compute = [](const Tensor& x) { return std::vector{tanh(x), x.sum(0), softmax(x, 1), matmul(x, x.t())}; };
  const Tensor x = rand({256, 512});
  const std::vector<Tensor> got = compute(x.to(kCuda)), wanted = compute(x.to(kFloat64));
  for (size_t i = 0; i < got.size(); ++i) EXPECT_THAT(got[i].cpu(), IsNear(wanted[i], 1e-4)) << i;
}

// CUDA does not survive a fork, so each process is a new run of this program.
void compute_in_processes(const fs::path& cache, const fs::path& logs) {
  const std::string program = fs::read_symlink("/proc/self/exe");
  const auto log_of = [&](int process) { return logs / concat(process, ".log"); };
  run_in_processes([&](int process) {
    setenv("WEFT_CACHE_DIR", cache.c_str(), 1);
    for (const char* name :
         {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_OUTPUT", "XML_OUTPUT_FILE", "TEST_PREMATURE_EXIT_FILE"}) {
      unsetenv(name);
    }
    dup2(creat(log_of(process).c_str(), S_IRUSR | S_IWUSR), STDOUT_FILENO);
    execl(program.c_str(), program.c_str(), "--gtest_filter=KernelCache.ComputesWhatTheCpuDoes", nullptr);
    FAIL() << "could not run " << program;
  });
  for (int process = 0; process < kProcesses; ++process)
    EXPECT_THAT(contents_of(log_of(process)), HasSubstr("PASSED  ] 1 test."));
}

TEST_F(KernelCache, EightProcessesShareItAndSurviveItsDamage) {
  const fs::path root = fresh_folder(), cache = root / "kernels";
  compute_in_processes(cache, root);
  ASSERT_GE(names_in(cache).size(), 3);

  // Each third entry stays whole, so that some kernels do come from the disk.
  std::mt19937 random(1);
  std::map<fs::path, std::string> damaged;
  for (int count = 0; const std::string& name : names_in(cache)) {
    if (++count % 3 == 0) continue;
    damage(cache / name, random);
    damaged[cache / name] = contents_of(cache / name);
  }
  compute_in_processes(cache, root);
  const auto is_rewritten = [](const auto& entry) { return contents_of(entry.first) != entry.second; };
  EXPECT_TRUE(std::ranges::any_of(damaged, is_rewritten));
}

}  // namespace
}  // namespace weft::testing
