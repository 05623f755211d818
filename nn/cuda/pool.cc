#include <format>
#include <utility>

#include "weft/kernels/cuda/hand_written.h"
#include "weft/kernels/cuda/kernel.h"
#include "weft/kernels/schedule.h"
#include "weft/nn/pool_problem.h"
#include "weft/nn/pool_source.h"

namespace weft::nn::cuda {

std::unique_ptr<Executable> prepare_pool(const Signature& signature) {
  using kernels::cuda::type_name;
  constexpr int kThreads = 256;
  const PoolProblem problem(signature);
  const OperandSpec& out = signature.outputs[0];
  int lanes = kMaxAlignment / itemsize(out.dtype);
  while (lanes > 1 && !problem.packs(lanes)) lanes /= 2;
  const int64_t threads = out.sizes().product() / lanes;
  const auto text = [](const PoolAxis& axis) {
    return std::format("{{{}, {}, {}, {}}}", axis.size, axis.stride, axis.padding, axis.dilation);
  };
  const std::string function =
      std::format("pool<PoolPass({}), PoolWindow{{{}, {}, {}}}, {}, {}, {}, {}>", static_cast<int>(problem.pass),
                  text(problem.window.down), text(problem.window.across), problem.window.counts_padding, lanes,
                  type_name(kernels::compute_type(out.dtype)), type_name(PoolProblem::choice_type(problem.window)),
                  std::in_range<int32_t>(threads) ? "unsigned" : "int64");
  return kernels::cuda::prepare_kernel(
      signature, {embedded::kPool, function, "PoolShape", kernels::ceil_div(threads, kThreads), kThreads},
      problem.shape);
}

}  // namespace weft::nn::cuda
