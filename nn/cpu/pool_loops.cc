#include "weft/kernels/cpu/isa.h"
#include "weft/kernels/cpu/parallel.h"
#include "weft/nn/pool_problem.h"

namespace weft::nn::cpu {
namespace {

constexpr int kLanes = 16;

using Rows = void (*)(const PoolProblem&, const Launch&, int64_t first, int64_t last);

template <PoolPass kPass, int V, class T, class Choice>
void pool_rows(const PoolProblem& problem, const Launch& launch, int64_t first, int64_t last) {
  // Copies, which the compiler knows that no store can change.
  const PoolWindow window = problem.window;
  const PoolShape s = problem.shape;
  const int height = is_transposed(kPass) ? s.height : s.pooled_height,
            width = is_transposed(kPass) ? s.width : s.pooled_width;
  const T* in = launch.operand<T>(0);
  T* out = launch.operand<T>(2);
  auto* choices = launch.operand<Choice>(kPass == PoolPass::kMax ? 3 : 1);
  for (int64_t row = first; row < last; ++row) {
    Pixel p{row / height, static_cast<int>(row % height)};
    for (p.x = 0; p.x < width; ++p.x) {
      for (p.channel = 0; p.channel < s.channels; p.channel += V)
        pool_pixel<kPass, V, T>(window, s, p, in, choices, out);
    }
  }
}

template <PoolPass kPass, class T>
Rows rows_for(const PoolProblem& problem) {
  if constexpr (kPass < PoolPass::kAverage) {
    if (PoolProblem::choice_type(problem.window) != kUInt8) return pool_rows<kPass, 1, T, int32_t>;
  }
  return problem.packs(kLanes) ? kernels::cpu::vectorized<&pool_rows<kPass, kLanes, T, uint8_t>>()
                               : pool_rows<kPass, 1, T, uint8_t>;
}

template <class T>
Rows rows_for(const PoolProblem& problem) {
  using enum PoolPass;
  switch (problem.pass) {
    case kMax: return rows_for<kMax, T>(problem);
    case kChosen: return rows_for<kChosen, T>(problem);
    case kChosenTransposed: return rows_for<kChosenTransposed, T>(problem);
    case kAverage: return rows_for<kAverage, T>(problem);
    default: return rows_for<kAverageTransposed, T>(problem);
  }
}

}  // namespace

std::unique_ptr<Executable> prepare_pool(const Signature& signature) {
  const PoolProblem problem(signature);
  const Rows rows = signature.inputs[0].dtype == kFloat32 ? rows_for<float>(problem) : rows_for<double>(problem);
  const int64_t count = problem.shape.images * signature.outputs[0].sizes()[2];
  const int64_t work =
      signature.outputs[0].sizes().product() / count * problem.window.down.size * problem.window.across.size * 4;
  return executable_from([=](const Launch& launch) {
    kernels::cpu::parallel_for(count, work, [&](int64_t first, int64_t last) { rows(problem, launch, first, last); });
  });
}

}  // namespace weft::nn::cpu
