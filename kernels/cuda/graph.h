#pragma once

// CUDA graphs: making them from ordinary launches, and changing the arguments of Weft's kernels in them.

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "weft/core/cuda/runtime.h"

namespace weft::kernels::cuda {

using Nodes = std::vector<cudaGraphNode_t>;

// While one lives, it is given this thread's launches of Weft's kernels.
class KernelTap {
 public:
  KernelTap();
  KernelTap(const KernelTap&) = delete;
  KernelTap& operator=(const KernelTap&) = delete;

  static KernelTap* current();
  virtual void launch(const cudaLaunchConfig_t& config, void* kernel, void** parameters) = 0;

 protected:
  ~KernelTap();

 private:
  KernelTap* outer_;
};

class Graph {
 public:
  Graph(Device device, cudaGraph_t graph);

  void launch(Stream stream) const;
  cudaGraphExec_t executable() const { return executable_.get(); }

 private:
  std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> graph_;
  std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)> executable_;
};

// Turns the work that is queued on stream() into a graph, instead of running it.
class Capture final : KernelTap {
 public:
  explicit Capture(Device device);
  ~Capture();

  Stream stream() const { return stream_; }
  // Makes the next work depend on just these nodes.
  void continue_from(Nodes nodes);
  // The nodes that the next work would depend on.
  Nodes ends() const;
  // The nodes of Weft's kernels since the last call.
  Nodes take_kernels() { return std::exchange(kernels_, {}); }

  Graph finish();

 private:
  void launch(const cudaLaunchConfig_t& config, void* kernel, void** parameters) override;

  weft::cuda::DeviceGuard guard_;
  std::scoped_lock<std::recursive_mutex> lock_{weft::cuda::capture_mutex()};
  Stream stream_;
  Nodes kernels_;
  bool is_open_ = true;
};

// Makes launches of Weft's kernels set the arguments of these nodes, in turn, for the graph's later launches.
class KernelUpdate final : KernelTap {
 public:
  KernelUpdate(const Graph& graph, std::span<const cudaGraphNode_t> nodes) : graph_(graph), nodes_(nodes) {}

 private:
  void launch(const cudaLaunchConfig_t& config, void* kernel, void** parameters) override;

  const Graph& graph_;
  std::span<const cudaGraphNode_t> nodes_;
};

// Runs queue(0), queue(1)... once, on `stream`, and returns the microseconds that the device spends on each. They run
// from a graph, so the host's own pace does not count.
std::vector<double> time_in_turn(Stream stream, size_t count, const std::function<void(size_t, Stream)>& queue);

}  // namespace weft::kernels::cuda
