#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include "weft/dist/testing/ranks.h"

namespace weft::testing {
namespace {

TEST(Mpi, WorksOnTheHostsCommunicatorAndLeavesItUsable) {
  run_ranks(kCpu, {.ranks = 3}, [] {
    MPI_Init(nullptr, nullptr);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm same_parity = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &same_parity);
    {
      const dist::World all({.device = kCpu});
      const dist::World some = dist::World::from_mpi(MPI_Comm_c2f(same_parity), {.device = kCpu});
      EXPECT_EQ(some.rank(), rank / 2);
      EXPECT_THAT(some.all_reduce(tensor(1 << rank)), Holds(rank == 1 ? 2 : 5));
      EXPECT_THAT(all.all_gather(tensor(1 << rank)), Holds({1, 2, 4}));
      EXPECT_REFUSED(dist::World::from_mpi(MPI_Comm_c2f(MPI_COMM_NULL)), "World", "null");
    }
    EXPECT_EQ(MPI_Barrier(same_parity), MPI_SUCCESS);
    EXPECT_EQ(MPI_Finalize(), MPI_SUCCESS);
    EXPECT_REFUSED(dist::World({.device = kCpu}), "World", "finalized");
  });
}

TEST(Mpi, GivesUpOnARankThatNeverJoins) {
  run_ranks(kCpu, {.casualty = 1}, [] {
    MPI_Init(nullptr, nullptr);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) stay_stuck();
    EXPECT_REFUSED(dist::World({.device = kCpu, .timeout = dist::Seconds(0.5)}), "collective", "no answer in 0.5 s");
  });
}

}  // namespace
}  // namespace weft::testing
