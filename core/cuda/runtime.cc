#include "weft/core/cuda/runtime.h"

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <utility>

#include "weft/core/gpu_runtime.h"

namespace weft::cuda {
namespace {

struct FaultChannel {
  std::once_flag once;
  FaultFlag* flag = nullptr;
  std::atomic<Fault*> report = nullptr;
};

constinit std::array<FaultChannel, kMaxGpus> fault_channels;

cudaEvent_t native(GpuRuntime::Event event) { return static_cast<cudaEvent_t>(event); }

// cudaMemset and cudaMemcpy may return before they have written, and a host's non-blocking stream does not wait for
// them.
void wait_for_default_stream() { check(cudaStreamSynchronize(cudaStreamLegacy), "synchronize"); }

class CudaRuntime final : public GpuRuntime {
 public:
  int device_count() override {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
  }

  std::string name(Device device) override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device.index()), "Device::name");
    return properties.name;
  }

  void synchronize(Device device) override {
    const DeviceGuard guard(device);
    const std::scoped_lock lock(capture_mutex());
    check(cudaDeviceSynchronize(), "synchronize");
  }

  void throw_pending_fault(Device device) override {
    FaultChannel& channel = fault_channels[device.index()];
    Fault* report = channel.report;
    if (report == nullptr || std::atomic_ref(report->message).load() == nullptr) return;
    // Work on other streams may still be writing the report, or relying on the flag.
    const DeviceGuard guard(device);
    synchronize(device);
    const char* message = std::atomic_ref(report->message).exchange(nullptr);
    if (message == nullptr) return;  // Another thread is throwing it.
    const Fault fault{report->op, message, report->value, report->limit};
    check(cudaMemset(&channel.flag->raised, 0, sizeof channel.flag->raised), "synchronize");
    wait_for_default_stream();
    throw_fault(fault);
  }

  void* allocate(Device device, size_t bytes) override {
    const DeviceGuard guard(device);
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, bytes);
    if (status != cudaErrorMemoryAllocation) check(status, "allocate");
    if (status != cudaSuccess) cudaGetLastError();
    return block;
  }

  void free(Device /*device*/, void* block) noexcept override {
    const std::scoped_lock lock(capture_mutex());
    cudaFree(block);
  }

  std::shared_ptr<void> allocate_pinned(Device device, size_t bytes) override {
    const DeviceGuard guard(device);
    void* block = nullptr;
    check(cudaHostAlloc(&block, bytes, cudaHostAllocPortable), "allocate");
    return {block, [](void* pinned) {
              const std::scoped_lock lock(capture_mutex());
              cudaFreeHost(pinned);
            }};
  }

  void copy(void* to, const void* from, size_t bytes, Stream stream) override {
    const DeviceGuard guard(stream.device());
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cuda::native(stream)), "copy");
  }

  // The runtime's own query would make a context, on a GPU that the host program may not want one on.
  Place locate(const void* address) override {
    static const auto query = [] {
      void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
      return reinterpret_cast<decltype(&cuPointerGetAttributes)>(driver ? dlsym(driver, "cuPointerGetAttributes")
                                                                        : nullptr);
    }();
    unsigned type = 0, is_managed = 0;
    int index = 0;
    std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    std::array<void*, 3> answers{&type, &is_managed, &index};
    if (query == nullptr || query(attributes.size(), attributes.data(), answers.data(),
                                  reinterpret_cast<CUdeviceptr>(address)) != CUDA_SUCCESS)
      return {};
    if (is_managed != 0) return {Place::kManaged};
    if (type == CU_MEMORYTYPE_DEVICE) return {Place::kGpu, Device::cuda(index)};
    return {type == CU_MEMORYTYPE_HOST ? Place::kPinned : Place::kPageable};
  }

  void* create_stream(Device device) override {
    if (describe(device).architecture < 80) {
      fail("Stream", name(device), " is too old: Weft needs compute capability 8.0 or later");
    }
    const DeviceGuard guard(device);
    // A blocking stream, so that the host program's work on the default stream is ordered with ours.
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream), "Stream");
    return stream;
  }

  void* adopt_stream(Device device, void* handle) override {
    if (handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread) return cudaStreamLegacy;
    const DeviceGuard guard(device);
    int index = 0;
    check(cudaStreamGetDevice(static_cast<cudaStream_t>(handle), &index), "Stream::from_handle");
    if (index != device.index())
      fail("Stream::from_handle", "the stream is on ", Device::cuda(index), ", not ", device);
    return handle;
  }

  void synchronize(Stream stream) override {
    const DeviceGuard guard(stream.device());
    check(cudaStreamSynchronize(cuda::native(stream)), "synchronize");
  }

  Event record_event(Stream stream) override {
    const DeviceGuard guard(stream.device());
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "Stream");
    check(cudaEventRecord(event, cuda::native(stream)), "Stream");
    return event;
  }

  bool has_happened(Event event) override { return cudaEventQuery(native(event)) != cudaErrorNotReady; }

  void wait(Stream stream, Event event) override {
    const DeviceGuard guard(stream.device());
    check(cudaStreamWaitEvent(cuda::native(stream), native(event)), "Stream::wait");
  }

  void destroy(Event event) override { cudaEventDestroy(native(event)); }

  Event create_timed_event(Device device) override {
    const DeviceGuard guard(device);
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "cudaEventCreate");
    return event;
  }

  void record(Event event, Stream stream) override {
    const DeviceGuard guard(stream.device());
    check(cudaEventRecord(native(event), cuda::native(stream)), "cudaEventRecord");
  }

  double microseconds_between(Event from, Event to) override {
    float milliseconds = 0;
    check(cudaEventSynchronize(native(to)), "synchronize");
    check(cudaEventElapsedTime(&milliseconds, native(from), native(to)), "cudaEventElapsedTime");
    return 1e3 * milliseconds;
  }
};

}  // namespace

Gpu describe(Device device) {
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device.index()), "cudaDeviceGetAttribute");
    return value;
  };
  return {
      .architecture = 10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor),
      .multiprocessors = attribute(cudaDevAttrMultiProcessorCount)};
}

std::recursive_mutex& capture_mutex() {
  static constinit std::recursive_mutex mutex;
  return mutex;
}

FaultFlag* fault_flag(Device device) {
  FaultChannel& channel = fault_channels[device.index()];
  std::call_once(channel.once, [&] {
    const DeviceGuard guard(device);
    void* report = nullptr;
    check(cudaHostAlloc(&report, sizeof(Fault), cudaHostAllocMapped | cudaHostAllocPortable), "allocate");
    const FaultFlag lowered{0, new (report) Fault};
    making_room(device,
                [&] { check(cudaMalloc(reinterpret_cast<void**>(&channel.flag), sizeof lowered), "allocate"); });
    check(cudaMemcpy(channel.flag, &lowered, sizeof lowered, cudaMemcpyHostToDevice), "copy");
    wait_for_default_stream();
    channel.report = lowered.report;
  });
  return channel.flag;
}

}  // namespace weft::cuda

weft::GpuRuntime* weft::gpu_runtime() {
  static constinit cuda::CudaRuntime runtime;
  return &runtime;
}
