// Weft beside a host program that calls CUDA itself.

#include <cuda_runtime_api.h>

#include <chrono>
#include <fstream>
#include <set>
#include <thread>

#include "weft/core/cuda/runtime.h"
#include "weft/interop/dlpack.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

constexpr int64_t kCount = 1 << 18, kBytes = kCount * sizeof(float);
constexpr TensorOptions kOnGpu{kFloat32, kCuda};

void succeed(cudaError_t status) { ASSERT_EQ(status, cudaSuccess); }

// One that nothing else is ordered with.
struct HostStream {
  HostStream() { succeed(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking)); }
  ~HostStream() { succeed(cudaStreamDestroy(handle)); }
  operator Stream() const { return Stream::from_handle(kCuda, handle); }

  cudaStream_t handle = nullptr;
};

// Holds back the stream's later work. Loading a kernel or allocating may wait for it, so tests run a round without it.
void delay(Stream stream, bool is_wanted = true) {
  const cudaHostFn_t sleep = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(300)); };
  if (is_wanted) succeed(cudaLaunchHostFunc(static_cast<cudaStream_t>(stream.handle()), sleep, nullptr));
}

TEST_F(GpuTest, APointerMustBeOnTheDeviceGiven) {
  const Tensor on_gpu = ones({4}, kOnGpu), on_cpu = ones({4});
  EXPECT_REFUSED(from_blob(on_gpu.data<float>(), {4}), "from_blob", "memory on cuda:0, but the device given is cpu");
  EXPECT_REFUSED(from_blob(on_cpu.data<float>(), {4}, {.device = kCuda}), "from_blob", "memory on cpu");
  EXPECT_REFUSED(to_blob(on_gpu, Stream()), "to_blob", "the stream is on cpu");
  float* data = on_gpu.data<float>();
  std::thread([&] { EXPECT_NO_THROW(from_blob(data, {4}, {.device = kCuda})); }).join();
}

TEST_F(GpuTest, ManagedAndPooledMemoryCanBeWrapped) {
  void *managed = nullptr, *pooled = nullptr;
  succeed(cudaMallocManaged(&managed, kBytes));
  succeed(cudaMallocAsync(&pooled, kBytes, nullptr));
  from_blob(managed, {kCount}, kFloat32).fill_(2);
  for (void* data : {managed, pooled}) {
    const Tensor x =
        from_blob(data, {kCount}, kFloat32, {.device = kCuda, .owner = std::shared_ptr<void>(data, cudaFree)});
    EXPECT_THAT((data == pooled ? x.fill_(2) : x).mean(), Holds(2));
  }
}

TEST_F(GpuTest, PinnedMemoryMayChangeOnceItsCopyReturns) {
  void* pinned = nullptr;
  succeed(cudaMallocHost(&pinned, kBytes));
  const Tensor host = from_blob(pinned, {kCount}, kFloat32, {.owner = std::shared_ptr<void>(pinned, cudaFreeHost)});
  const Tensor copy = zeros({kCount}, kOnGpu);
  host.fill_(1);
  delay(Stream::current(kCuda));
  copy.copy_(host);
  host.fill_(2);
  EXPECT_THAT(copy.mean(), Holds(1));
}

TEST_F(GpuTest, AnOwnerWaitsForQueuedWorkButTheHostDoesNot) {
  const Tensor memory = zeros({kCount}, kOnGpu);
  const auto twice = compile([](const Tensor& x) { x.add_(1).add_(1); }, {.fuse_shared_memory = true});
  for (const bool is_delayed : {false, true}) {
    const auto owner = std::make_shared<int>();
    const auto wrap = [&] { return from_blob(memory.data<float>(), {kCount}, {.device = kCuda, .owner = owner}); };
    delay(Stream::current(kCuda), is_delayed);
    wrap().add_(1);
    twice(wrap());
    EXPECT_TRUE(!is_delayed || owner.use_count() == 3);
    synchronize(kCuda);
    EXPECT_EQ(owner.use_count(), 1);
  }
  EXPECT_THAT(memory.mean(), Holds(6));
}

TEST_F(GpuTest, RunningOutOfMemoryWaitsForOwners) {
  for (const bool is_delayed : {false, true}) {
    synchronize(kCuda);
    set_memory_limit(kCuda, memory_stats(kCuda).live_bytes + kBytes);
    {
      const std::shared_ptr<void> memory = to_blob(zeros({kCount}, kOnGpu));
      delay(Stream::current(kCuda), is_delayed);
      from_blob(memory.get(), {kCount}, kFloat32, {.device = kCuda, .owner = memory}).add_(1);
    }
    EXPECT_NO_THROW(zeros({kCount}, kOnGpu));
    set_memory_limit(kCuda, std::nullopt);
  }
}

TEST_F(GpuTest, WorkIsOrderedWithEveryKindOfHostStream) {
  const HostStream own;
  const Tensor x = ones({64, 64}, kOnGpu), result = zeros({64, 64}, kOnGpu);
  synchronize(kCuda);
  const auto body = [&] { result.copy_(matmul(x + 1, x + 1) + x.sum()); };
  const auto step = compile(body);
  for (cudaStream_t handle : {own.handle, cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {
    const Stream stream = Stream::from_handle(kCuda, handle);
    const StreamGuard guard(stream);
    EXPECT_EQ(Stream::current(kCuda), stream);
    for (int round = 0; round < 6; ++round) {
      x.fill_(1);
      result.zero_();
      if (round >= 4) delay(Stream::from_handle(kCuda, handle));
      succeed(cudaMemsetAsync(x.data_ptr(), 0, x.numel() * sizeof(float), handle));
      round % 2 == 0 ? body() : step();
      float first = 0;
      succeed(cudaMemcpyAsync(&first, result.data_ptr(), sizeof first, cudaMemcpyDeviceToHost, handle));
      succeed(cudaStreamSynchronize(handle));
      EXPECT_EQ(first, 64) << handle << " in round " << round;
    }
  }
}

TEST_F(GpuTest, TheStepAfterAReportedBadIndexCountsOnAHostStream) {
  const HostStream host;
  const StreamGuard guard(host);
  const Tensor weight = zeros({1}, kOnGpu), bad = tensor({7}).to(kCuda);
  optim::SGD sgd({weight}, {.lr = 1});
  weight.set_grad(ones({1}, kOnGpu));
  for (int round = 0; round < 100; ++round) {
    index_select(weight, 0, bad);
    EXPECT_THROW(Stream::current(kCuda).synchronize(), Error);
    sgd.step();
  }
  EXPECT_THAT(weight, Holds({-100}));
}

TEST_F(GpuTest, AHostStreamMayBeDestroyedBeforeItsTensorsAndPlans) {
  const auto step = compile([](const Tensor& x) { return matmul(x, x).mean(); });
  for (int round = 0; round < 6; ++round) {
    Tensor weights = ones({512, 512}, kOnGpu), eager, compiled;
    {
      const HostStream host;
      Stream(host).wait(Stream::current(kCuda));
      const StreamGuard guard(host);
      delay(host, round > 2);
      eager = (weights * 2).mean();
      compiled = step(weights);
    }
    weights = {};
    const Tensor usurper = full({512, 512}, 7.0, kOnGpu);
    synchronize(kCuda);
    EXPECT_THAT(eager, Holds(2));
    EXPECT_THAT(compiled, Holds(512));
  }
  empty_cache(kCuda);
  EXPECT_EQ(memory_stats(kCuda).cached_bytes, 0);
}

TEST_F(GpuTest, AHostStreamMayBeDestroyedBeforeItsMetricsAreWritten) {
  io::SummaryWriter writer(::testing::TempDir());
  for (const bool is_delayed : {false, true}) {
    const HostStream host;
    const StreamGuard guard(host);
    delay(host, is_delayed);
    writer.add_scalar("loss", full({}, is_delayed ? 1.25 : 0.0, kOnGpu), 0);
  }
  writer.flush();
  EXPECT_THAT(concat(std::ifstream(writer.path()).rdbuf()), HasSubstr(std::string("\0\0\xa0\x3f", 4)));
}

TEST_F(GpuTest, StreamsThatAreNoLongerUsedPassOnTheirLibraryHandles) {
  struct Handle {
    explicit Handle(Stream /*stream*/) {}
  };
  const Tensor weights = ones({kCount}, kOnGpu);
  synchronize(kCuda);
  const std::vector<HostStream> hosts(200);
  std::set<const Handle*> handles;
  for (const HostStream& host : hosts) {
    {
      const StreamGuard guard(host);
      handles.insert(&cuda::for_stream<Handle>(host));
      EXPECT_THAT(weights.sum(), Holds(kCount));
    }
    Stream(host).synchronize();
  }
  EXPECT_THAT(handles, ::testing::SizeIs(1));
  // By now the first has been forgotten.
  const StreamGuard guard(hosts[0]), inner(hosts[1]);
  EXPECT_NE(&cuda::for_stream<Handle>(hosts[0]), &cuda::for_stream<Handle>(hosts[1]));
}

TEST_F(GpuTest, APlanIsCapturedAfterItsStreamHasPassedOnItsHandle) {
  const Tensor x = ones({2, 8, 9, 9}, kOnGpu), filter = ones({8, 8, 3, 3}, kOnGpu);
  const auto body = [&] { return nn::conv2d(x, filter).mean(); };
  auto compiled = compile(body);
  const HostStream first, second;
  synchronize(kCuda);
  {
    const StreamGuard guard(first);
    compiled();
  }
  synchronize(kCuda);
  const StreamGuard taker(second);
  EXPECT_THAT(body(), Holds(72));
  const StreamGuard guard(first);
  for (int call = 0; call < 2; ++call) EXPECT_THAT(compiled(), Holds(72));
  EXPECT_TRUE(compiled.report().at(0).used_cuda_graph);
}

// Waiting for the whole device spoils any capture that the host program has open.
bool waits_for_the_device(const std::function<void()>& work) {
  const HostStream captured;
  succeed(cudaStreamBeginCapture(captured.handle, cudaStreamCaptureModeRelaxed));
  work();
  cudaGraph_t graph = nullptr;
  const bool is_spoiled = cudaStreamEndCapture(captured.handle, &graph) != cudaSuccess;
  is_spoiled ? cudaGetLastError() : cudaGraphDestroy(graph);
  return is_spoiled;
}

TEST_F(GpuTest, ReadingAResultWaitsForItsOwnStreamAlone) {
  const HostStream own;
  const StreamGuard guard(own);
  const auto read_a_gradient = [] {
    const Tensor x = full({1000}, 3.0, {kFloat32, kCuda, true});
    square(x).sum().backward();
    EXPECT_EQ(x.grad().sum().item<int>(), 6000);
  };
  read_a_gradient();
  EXPECT_FALSE(waits_for_the_device(read_a_gradient));
  EXPECT_TRUE(waits_for_the_device(cudaDeviceSynchronize));
}

TEST_F(GpuTest, AHostStreamMayBeDestroyedBeforeAnExportThatAWrapperOwned) {
  Tensor total;
  {
    const HostStream host;
    const StreamGuard guard(host);
    const Tensor wrapper = from_dlpack(to_dlpack(ones({kCount}, kOnGpu), host));
    delay(host, true);
    total = wrapper.sum();
  }
  synchronize(kCuda);
  EXPECT_THAT(total, Holds(kCount));
}

TEST_F(GpuTest, AnExportIsOrderedWithTheConsumersStream) {
  const HostStream consumer;
  const Tensor copy = zeros({kCount}, kOnGpu);
  for (const int round : {1, 2, 3}) {
    delay(Stream::current(kCuda), round == 2);
    DLManagedTensorVersioned* managed = to_dlpack(full({kCount}, round, kOnGpu), consumer);
    delay(consumer, round == 3);
    succeed(cudaMemcpyAsync(copy.data_ptr(), managed->dl_tensor.data, kBytes, cudaMemcpyDefault, consumer.handle));
    managed->deleter(managed);
    const Tensor usurper = full({kCount}, 7, kOnGpu);
    synchronize(kCuda);
    EXPECT_THAT(copy.mean(), Holds(round));
  }
}

TEST_F(GpuTest, AnImportWaitsForTheProducersStream) {
  const HostStream producer;
  for (const bool is_delayed : {false, true}) {
    DLManagedTensorVersioned* managed = to_dlpack(ones({kCount}, kOnGpu), producer);
    delay(producer, is_delayed);
    succeed(cudaMemsetAsync(managed->dl_tensor.data, 0, kBytes, producer.handle));
    EXPECT_THAT(from_dlpack(managed, producer).sum(), Holds(0));
    synchronize(kCuda);
  }
}

}  // namespace
}  // namespace weft::testing
