// Choosing among cuDNN's engines.

#include <algorithm>

#include "weft/kernels/cuda/tuning.h"
#include "weft/nn/cuda/cudnn.h"

namespace weft::nn::cuda {
namespace {

using kernels::cuda::Candidates;

constexpr int64_t kMostSuggestions = 64;
constexpr size_t kMostTimed = 20;
constexpr size_t kLeastWorkspaceLimit = 64 << 20;

class Plan final : public Executable {
 public:
  Plan(Descriptor plan, std::vector<OperationGraph::Constant> constants)
      : plan_(std::move(plan)),
        constants_(std::move(constants)),
        workspace_bytes_(plan_.values<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1)[0]) {}

  std::string_view backend() const override { return "cudnn"; }
  size_t workspace_bytes() const override { return workspace_bytes_; }

  void launch(const Launch& launch) const override {
    std::vector<int64_t> identifiers;
    std::vector<const void*> addresses;
    for (size_t i = 0; i < launch.data.size() + constants_.size(); ++i) {
      const void* address = i < launch.data.size() ? launch.data[i] : &constants_[i - launch.data.size()];
      if (address == nullptr) continue;
      identifiers.push_back(static_cast<int64_t>(i));
      addresses.push_back(address);
    }
    Descriptor operands(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    operands.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, identifiers.data(), identifiers.size())
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, static_cast<const void*>(addresses.data()),
             addresses.size())
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, static_cast<const void*>(&launch.workspace))
        .finalize();
    const std::scoped_lock lock(mutex_);
    check(cudnnBackendExecute(Cudnn(launch.stream), plan_.get(), operands.get()));
  }

 private:
  Descriptor plan_;
  std::vector<OperationGraph::Constant> constants_;
  size_t workspace_bytes_;
  // A plan serves one thread at a time.
  mutable std::mutex mutex_;
};

bool is_acceptable(const Descriptor& config, DType dtype, const Settings& settings, bool may_compile) {
  const Descriptor engine = config.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)[0];
  const auto is_unwanted = [&](cudnnBackendNumericalNote_t note) {
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: return dtype == kFloat32 && !settings.tf32;
      case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC: return settings.deterministic;
      // The transforms lose digits, and spread one NaN over a whole tile.
      case CUDNN_NUMERICAL_NOTE_FFT:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD:
      case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
      case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION: return true;
      default: return false;
    }
  };
  const auto notes = engine.values<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto habits = engine.values<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  return std::ranges::none_of(notes, is_unwanted) &&
         (may_compile || !std::ranges::contains(habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION));
}

size_t bytes_of(const OperandSpec& operand) { return operand.sizes().product() * itemsize(operand.dtype); }

Candidates suggested_plans(const OperationGraph& work, const Signature& signature, size_t wanted) {
  const Cudnn cudnn(Stream::current(signature.device));
  cudnnHandle_t handle = cudnn;
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, work.operations)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, static_cast<const void*>(&handle))
      .finalize();
  size_t workspace_limit = kLeastWorkspaceLimit + 2 * bytes_of(signature.outputs[0]);
  for (const OperandSpec& input : signature.inputs) workspace_limit += 2 * bytes_of(input);

  Candidates plans;
  // Engines that compile at run time take seconds each, so they are the last resort.
  for (const auto& [mode, may_compile] :
       {std::pair{CUDNN_HEUR_MODE_A, false}, {CUDNN_HEUR_MODE_FALLBACK, false}, {CUDNN_HEUR_MODE_A, true}}) {
    Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristic.refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode);
    if (!heuristic.try_finalize()) continue;
    for (const Descriptor& config :
         heuristic.children(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostSuggestions)) {
      if (!is_acceptable(config, signature.outputs[0].dtype, signature.settings, may_compile)) continue;
      Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, static_cast<const void*>(&handle))
          .refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
      if (!plan.try_finalize()) continue;
      if (auto candidate = std::make_unique<Plan>(plan, work.constants);
          may_compile || candidate->workspace_bytes() <= workspace_limit)
        plans.push_back(std::move(candidate));
      if (plans.size() == (may_compile ? 1 : wanted)) return plans;
    }
    if (!plans.empty()) break;
  }
  return plans;
}

}  // namespace

std::unique_ptr<Executable> prepare_graph(const char* op, const OperationGraph& graph, const Signature& signature,
                                          bool is_worth_timing) {
  return kernels::cuda::fastest_candidate(concat(op, " cudnn ", cudnnGetVersion()), signature,
                                          is_worth_timing ? kMostTimed : 1, [&](size_t wanted) {
                                            Candidates plans = suggested_plans(graph, signature, wanted);
                                            if (!plans.empty()) return plans;
                                            fail(op, "cuDNN has no engine for ", signature.outputs[0].dtype, " shapes ",
                                                 signature.inputs[0].sizes(), " and ", signature.inputs[1].sizes());
                                          });
}

}  // namespace weft::nn::cuda
