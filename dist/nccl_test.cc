#include "weft/core/cuda/runtime.h"
#include "weft/dist/cuda/nccl_api.h"
#include "weft/dist/launcher.h"
#include "weft/dist/progress_source.h"
#include "weft/dist/testing/ranks.h"
#include "weft/kernels/cuda/compiler.h"
#include "weft/kernels/source_launch.h"

namespace weft::testing {
namespace {

using dist::cuda::nccl;

class Nccl : public GpuTest {};

TEST(NcclWithoutGpu, LoadsEveryFunction) {
  EXPECT_THAT(dist::cuda::describe(ncclRemoteError), HasSubstr("remote process exited"));
}

TEST(NcclWithoutGpu, CompilesTheProgressKernels) {
  EXPECT_THAT(kernels::cuda::compile_to_cubin(embedded::kProgress, 90), HasSubstr("weft_collective_finished"));
}

using EveryKernel = GpuTest;

TEST_F(EveryKernel, ProgressMarkersCountAndReport) {
  // As a Progress: started, finished, and failed.
  const Tensor progress = tensor({4, 4, 1}, {kInt32, kCuda}), status = zeros({}, progress.options());
  const std::array pointers = {progress.data_ptr(), status.data_ptr()};
  const std::array<kernels::Argument, 2> arguments{{{static_cast<const void*>(pointers.data()), sizeof(void*)},
                                                    {static_cast<const void*>(&pointers[1]), sizeof(void*)}}};
  for (const auto& [function, count] : {std::pair{"weft_collective_started", 1}, {"weft_collective_finished", 2}}) {
    kernels::cuda::launch_source(Stream::current(kCuda), {embedded::kProgress, function, 1, 1},
                                 std::span(arguments).first(count));
  }
  EXPECT_THAT(progress, Holds({5, 5, 1}));
  EXPECT_THAT(status, Holds(1));
}

TEST_F(Nccl, WorksOnTheHostsCommunicatorAndLeavesItUsable) {
  run_ranks(kCuda, {}, [] {
    const dist::Placement placement = dist::find_placement();
    setenv("NCCL_COMM_ID", placement.address.c_str(), 1);
    ncclUniqueId id{};
    ASSERT_EQ(nccl().get_unique_id(&id), ncclSuccess);
    ncclComm_t host = nullptr;
    ASSERT_EQ(nccl().init_rank(&host, placement.size, id, placement.rank, nullptr), ncclSuccess);
    const Tensor x = full({}, 1 + placement.rank, {kFloat32, kCuda});
    {
      const dist::World world = dist::World::from_nccl(host);
      EXPECT_EQ(world.rank(), placement.rank);
      EXPECT_THAT(world.all_reduce(x), Holds(3));
    }
    cudaStream_t stream = cuda::native(Stream::current(kCuda));
    EXPECT_EQ(nccl().all_reduce(x.data_ptr(), x.data_ptr(), 1, ncclFloat32, ncclSum, host, stream), ncclSuccess);
    EXPECT_THAT(x, Holds(6));
    EXPECT_EQ(nccl().destroy(host), ncclSuccess);
  });
}

TEST_F(Nccl, GivesUpOnARankThatNeverJoins) {
  run_ranks(kCuda, {.casualty = 1}, [] {
    if (dist::find_placement().rank == 1) stay_stuck();
    EXPECT_REFUSED(dist::World({.timeout = dist::Seconds(2)}), "collective", "no answer in 2 s");
  });
}

}  // namespace
}  // namespace weft::testing
