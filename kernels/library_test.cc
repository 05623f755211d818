#include "weft/kernels/cuda/library.h"

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

TEST_F(GpuTest, ALibraryMayBeDroppedWhileItsKernelRuns) {
  constexpr const char* kSource = R"(
    extern "C" __global__ void add_late(int* total) {
      for (int nap = 0; nap < 20; ++nap) __nanosleep(1000000);
      ++*total;
    })";
  const Tensor total = zeros({}, {kInt32, kCuda});
  void* address = total.data_ptr();
  void* argument = static_cast<void*>(&address);
  for (int round = 0; round < 3; ++round) {
    kernels::cuda::Library library(kCuda);
    cudaKernel_t kernel = nullptr;
    ASSERT_EQ(cudaLibraryEnumerateKernels(&kernel, 1, library.load(kSource)), cudaSuccess);
    ASSERT_EQ(cudaLaunchKernel(kernel, {1}, {1}, &argument, 0, cuda::native(Stream::current(kCuda))), cudaSuccess);
  }
  EXPECT_THAT(total, Holds(3));
}

}  // namespace
}  // namespace weft::testing
