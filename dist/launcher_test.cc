#include "weft/dist/launcher.h"

#include <map>

#include "weft/dist/testing/ranks.h"

namespace weft::testing {
namespace {

using ::testing::FieldsAre, ::testing::MatchesRegex;
using Variables = std::map<std::string, std::string>;

class Launched {
 public:
  explicit Launched(Variables variables) : variables_(std::move(variables)) {
    for (const auto& [name, value] : variables_) setenv(name.c_str(), value.c_str(), 1);
  }
  ~Launched() {
    for (const auto& [name, value] : variables_) unsetenv(name.c_str());
  }

 private:
  Variables variables_;
};

dist::Placement placement_with(const Variables& variables) {
  const Launched launched(variables);
  return dist::find_placement();
}

const Variables kSrun = {{"SLURM_PROCID", "9"},
                         {"SLURM_STEP_NUM_TASKS", "16"},
                         {"SLURM_LOCALID", "1"},
                         {"SLURM_STEP_NODELIST", "rack[2-3]gpu[03-05,9],other"}};

TEST(Launcher, ReadsTorchrunEvenUnderSrun) {
  const Launched outer(kSrun);
  EXPECT_THAT(
      placement_with(
          {{"RANK", "5"}, {"WORLD_SIZE", "8"}, {"LOCAL_RANK", "1"}, {"MASTER_ADDR", "::1"}, {"MASTER_PORT", "29500"}}),
      FieldsAre(5, 8, 1, false, "[::1]:29501"));
}

TEST(Launcher, ReadsMpirun) {
  const Launched mpirun(
      {{"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_SIZE", "4"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "1"}});
  EXPECT_THAT(placement_with({{"OMPI_COMM_WORLD_LOCAL_SIZE", "2"}}), FieldsAre(3, 4, 1, true, ""));
  EXPECT_THAT(placement_with({{"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}}).address, MatchesRegex("127.0.0.1:2[0-9]{4}"));
  EXPECT_EQ(placement_with({{"NCCL_COMM_ID", "localhost:1234"}}).address, "localhost:1234");
}

TEST(Launcher, ReadsSrun) {
  EXPECT_THAT(placement_with(kSrun), FieldsAre(9, 16, 1, false, MatchesRegex("rack2gpu03:2[0-9]{4}")));
  const Launched srun(kSrun);
  EXPECT_EQ(placement_with({{"WORLD_SIZE", "16"}}).rank, 9);
  EXPECT_TRUE(placement_with({{"PMIX_RANK", "9"}}).offers_mpi);
  EXPECT_NE(placement_with({{"SLURM_JOB_ID", "1"}}).address, placement_with({{"SLURM_JOB_ID", "2"}}).address);
}

TEST(Launcher, TakesABatchScriptForOneProcess) {
  EXPECT_EQ(placement_with({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "16"}}).size, 1);
}

TEST(Launcher, RefusesNonsense) {
  const Launched two(Variables{{"WORLD_SIZE", "2"}});
  EXPECT_REFUSED(placement_with({}), "World", "RANK must be a number from 0 to 1, but is \"\"");
  EXPECT_REFUSED(placement_with({{"RANK", "2"}}), "World", "RANK");
  EXPECT_REFUSED(placement_with({{"RANK", "1st"}}), "World", "RANK");
  const Launched first(Variables{{"RANK", "0"}});
  EXPECT_REFUSED(placement_with({{"MASTER_ADDR", "localhost"}, {"MASTER_PORT", "70000"}}), "World", "MASTER_PORT");
  EXPECT_REFUSED(dist::World({.device = kCpu}), "World", "mpirun");
}

}  // namespace
}  // namespace weft::testing
