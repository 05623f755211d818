#include "weft/dist/testing/ranks.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "weft/dist/launcher.h"
#include "weft/dist/transport.h"

namespace weft::testing {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char *kJobVariable = "WEFT_TEST_JOB", *kFolderVariable = "WEFT_TEST_FOLDER";
constexpr std::chrono::seconds kDeadline = kRankTimeout + std::chrono::seconds(60);
constexpr std::chrono::milliseconds kPollPeriod(10);

std::string test_name() {
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  return concat(test.test_suite_name(), '.', test.name());
}

fs::path success_mark(const std::string& job, int rank) { return shared_folder() / concat(job, ".passed.", rank); }

Words operator+(Words first, const Words& second) {
  first.append_range(second);
  return first;
}

// Below those that Linux hands out, any of which another test's connection could take before rank 0 binds it.
int free_port() {
  std::random_device random;
  for (int attempt = 0; attempt < 100; ++attempt) {
    const uint16_t port = std::uniform_int_distribution<uint16_t>(10'000, 32'767)(random);
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const bool is_free = bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    close(probe);
    if (is_free) return port;
  }
  fail("run_ranks", "found no free port");
}

// The variables and commands that start the job's ranks, each to be followed by the program.
std::vector<Words> launch_commands(Device device, const Job& job) {
  if (device.is_cpu()) {
    // Open MPI names its files by process id, which tests in different sandboxes share.
    const std::string folder = shared_folder();
    const Words mpirun = {"HOME=" + folder,
                          "TMPDIR=" + folder,
                          "OMPI_MCA_btl_sm_backing_directory=" + folder,
                          concat("WEFT_MPI=", WEFT_MPI_FOLDER),
                          "dist/testing/mpirun",
                          "-n",
                          concat(job.ranks)};
    // Otherwise mpirun would end the job at the first death, before Weft could report it.
    return {job.ends_badly() ? mpirun + Words{"--runtime-options", "recoverable"} : mpirun};
  }
  const int port = free_port();
  std::vector<Words> commands;
  for (int rank = 0; rank < job.ranks; ++rank) {
    // Ranks may share a GPU only if NCCL takes them to be on different machines.
    commands.push_back({concat("RANK=", rank), concat("WORLD_SIZE=", job.ranks), "LOCAL_RANK=0",
                        "MASTER_ADDR=127.0.0.1", concat("MASTER_PORT=", port - 1), concat("NCCL_HOSTID=rank", rank),
                        "NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_NET_PLUGIN=none", "NCCL_RAS_ENABLE=0"});
  }
  return commands;
}

pid_t spawn(const Words& command, const fs::path& log) {
  // The ranks are no part of the runner's shards or reports.
  Words words = {"env"};
  for (const char* name : {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_OUTPUT", "XML_OUTPUT_FILE",
                           "TEST_PREMATURE_EXIT_FILE", "NCCL_COMM_ID"})
    words = words + Words{"-u", name};
  words = words + command;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, "env", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("run_ranks", "cannot start a process: error ", error);
  return child;
}

// The wait status. At the deadline, the child is killed.
int wait_for(pid_t child, std::chrono::steady_clock::time_point deadline) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) kill(child, SIGKILL);
    std::this_thread::sleep_for(kPollPeriod);
  }
  return status;
}

void supervise(Device device, const Job& job, const std::string& name) {
  const fs::path log = shared_folder() / (name + ".log");
  const Words variables = {concat(kJobVariable, '=', name), concat(kFolderVariable, '=', shared_folder().string()),
                           "OMP_NUM_THREADS=1", "NCCL_DEBUG=WARN"};
  const Words program = {fs::read_symlink("/proc/self/exe"), "--gtest_filter=" + test_name()};
  std::vector<pid_t> children;
  for (const Words& launch : launch_commands(device, job)) children.push_back(spawn(variables + launch + program, log));

  const auto deadline = std::chrono::steady_clock::now() + kDeadline;
  std::string problems;
  for (int number = 0; number < std::ssize(children); ++number) {
    const int status = wait_for(children[number], deadline);
    const bool may_fail = device.is_cpu() ? job.ends_badly() : number == job.casualty;
    if (status != 0 && !may_fail) problems += concat("process ", number, " ended with wait status ", status, '\n');
  }
  if (std::chrono::steady_clock::now() > deadline) problems += "the job ran past its deadline\n";
  for (int rank = 0; rank < job.ranks; ++rank) {
    if (rank != job.casualty && !exists(success_mark(name, rank))) problems += concat("rank ", rank, " did not pass\n");
  }
  if (!problems.empty()) ADD_FAILURE() << name << ":\n" << problems << concat(std::ifstream(log).rdbuf());
}

[[noreturn]] void play_rank(const std::string& name, const std::function<void()>& body) {
  alarm(kDeadline.count());  // Even if the supervisor is gone.
  const int rank = dist::find_placement().rank;
  EXPECT_NO_THROW(body()) << "on rank " << rank;
  if (!::testing::Test::HasFailure()) std::ofstream(success_mark(name, rank)).put('\n');
  std::exit(::testing::Test::HasFailure() ? 1 : 0);
}

}  // namespace

fs::path shared_folder() {
  if (const char* given = std::getenv(kFolderVariable)) return given;
  fs::path folder = fs::path(::testing::TempDir()) / concat("ranks", getpid()) / test_name();
  create_directories(folder);
  return folder;
}

void run_ranks(Device device, const Job& job, const std::function<void()>& body) {
  static std::map<std::string, int> jobs_by_test;
  const std::string name = concat("job", jobs_by_test[test_name()]++);
  const char* own_job = std::getenv(kJobVariable);
  if (own_job == nullptr) return supervise(device, job, name);
  if (own_job == name) play_rank(name, body);
}

void stay_stuck() {
  while (!exists(success_mark(std::getenv(kJobVariable), 0))) std::this_thread::sleep_for(kPollPeriod);
  std::_Exit(0);
}

void RanksTest::SetUp() {
  DeviceTest::SetUp();
  if (IsSkipped() || HasFailure()) return;
  if (device().is_cpu() && !dist::has_mpi()) GTEST_SKIP() << "needs --config=mpi";
  if (device().is_cpu() || dist::has_nccl()) return;
  if (is_gpu_required()) FAIL() << "WEFT_REQUIRE_GPU=1, but this build has no NCCL";
  GTEST_SKIP() << "needs NCCL";
}

}  // namespace weft::testing
