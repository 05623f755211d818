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
  const auto& [down, across, counts_padding] = problem.window;
  const PoolShape& s = problem.shape;
  const auto has_small_cells = [](const PoolAxis& axis) {
    return axis.dilation == 1 && axis.stride <= 3 && axis.size <= 2 * axis.stride;
  };
  const bool by_cells = problem.pass == PoolPass::kChosenTransposed && has_small_cells(down) && has_small_cells(across);
  const int64_t threads =
      (by_cells ? s.images * down.cells(s.height) * across.cells(s.width) * s.channels : out.sizes().product()) / lanes;
  const auto text = [](const PoolAxis& axis) {
    return std::format("{{{}, {}, {}, {}}}", axis.size, axis.stride, axis.padding, axis.dilation);
  };
  const std::string common = std::format("PoolWindow{{{}, {}, {}}}, {}, {}", text(down), text(across), counts_padding,
                                         lanes, type_name(kernels::compute_type(out.dtype)));
  const char* count = std::in_range<int32_t>(threads) ? "unsigned" : "int64";
  const std::string function = by_cells
                                   ? std::format("unpool_cells<{}, {}>", common, count)
                                   : std::format("pool<PoolPass({}), {}, {}, {}>", static_cast<int>(problem.pass),
                                                 common, type_name(PoolProblem::choice_type(problem.window)), count);
  return kernels::cuda::prepare_kernel(
      signature, {embedded::kPool, function, "PoolShape", kernels::ceil_div(threads, kThreads), kThreads},
      problem.shape);
}

}  // namespace weft::nn::cuda
