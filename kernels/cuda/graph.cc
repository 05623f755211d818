#include "weft/kernels/cuda/graph.h"

#include <algorithm>
#include <array>

namespace weft::kernels::cuda {
namespace {

using weft::cuda::native;

thread_local constinit KernelTap* tap = nullptr;

void check(cudaError_t status) { weft::cuda::check(status, "CUDA graph"); }

}  // namespace

KernelTap::KernelTap() : outer_(std::exchange(tap, this)) {}
KernelTap::~KernelTap() { tap = outer_; }
KernelTap* KernelTap::current() { return tap; }

Graph::Graph(Device device, cudaGraph_t graph)
    : graph_(graph, cudaGraphDestroy), executable_(nullptr, cudaGraphExecDestroy) {
  cudaGraphExec_t executable = nullptr;
  making_room(device, [&] { check(cudaGraphInstantiate(&executable, graph)); });
  executable_.reset(executable);
}

void Graph::launch(Stream stream) const {
  const weft::cuda::DeviceGuard guard(stream.device());
  check(cudaGraphLaunch(executable_.get(), native(stream)));
}

Capture::Capture(Device device) : guard_(device) {
  // A stream that no other work uses, or that work would be captured too.
  static constinit std::array<cudaStream_t, kMaxGpus> streams{};
  cudaStream_t& handle = streams[device.index()];
  if (handle == nullptr) check(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking));
  stream_ = Stream::from_handle(device, handle);
  // Relaxed, so that the host program's other threads may go on allocating.
  check(cudaStreamBeginCapture(handle, cudaStreamCaptureModeRelaxed));
}

Capture::~Capture() {
  cudaGraph_t graph = nullptr;
  if (is_open_ && cudaStreamEndCapture(native(stream_), &graph) == cudaSuccess) cudaGraphDestroy(graph);
  if (is_open_) cudaGetLastError();
}

void Capture::continue_from(Nodes nodes) {
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  check(cudaStreamUpdateCaptureDependencies(native(stream_), nodes.data(), nullptr, nodes.size(),
                                            cudaStreamSetCaptureDependencies));
}

Nodes Capture::ends() const {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* nodes = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  size_t count = 0;
  check(cudaStreamGetCaptureInfo(native(stream_), &status, nullptr, nullptr, &nodes, &edges, &count));
  return {nodes, nodes + count};
}

void Capture::launch(const cudaLaunchConfig_t& config, void* kernel, void** parameters) {
  check(cudaLaunchKernelExC(&config, kernel, parameters));
  kernels_.push_back(ends().at(0));
}

Graph Capture::finish() {
  cudaGraph_t graph = nullptr;
  is_open_ = false;
  check(cudaStreamEndCapture(native(stream_), &graph));
  return {stream_.device(), graph};
}

void KernelUpdate::launch(const cudaLaunchConfig_t& config, void* kernel, void** parameters) {
  const cudaKernelNodeParams node{
      .func = kernel, .gridDim = config.gridDim, .blockDim = config.blockDim, .kernelParams = parameters};
  check(cudaGraphExecKernelNodeSetParams(graph_.executable(), nodes_.front(), &node));
  nodes_ = nodes_.subspan(1);
}

std::vector<double> time_in_turn(Stream stream, size_t count, const std::function<void(size_t, Stream)>& queue) {
  std::vector<std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>> events;
  const Graph graph = [&] {
    Capture capture(stream.device());
    for (size_t number = 0; number <= count; ++number) {
      cudaEvent_t event = nullptr;
      check(cudaEventCreate(&event));
      events.emplace_back(event, cudaEventDestroy);
      check(cudaEventRecordWithFlags(event, native(capture.stream()), cudaEventRecordExternal));
      if (number < count) queue(number, capture.stream());
    }
    return capture.finish();
  }();
  graph.launch(stream);
  check(cudaStreamSynchronize(native(stream)));
  std::vector<double> microseconds;
  for (size_t number = 0; number < count; ++number) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, events[number].get(), events[number + 1].get()));
    microseconds.push_back(milliseconds * 1e3);
  }
  return microseconds;
}

}  // namespace weft::kernels::cuda
