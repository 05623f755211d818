// Plans use this kernel only where it wins a timing, so it is tested directly.

#include "weft/core/instruction.h"
#include "weft/kernels/cuda/matmul.h"
#include "weft/tests/oracles.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

template <int kWarps>
constexpr PerDevice kSmallGemm("small_gemm", nullptr,
                               [](const Signature& signature) { return kernels::cuda::small_gemm(signature, kWarps); });

using EveryKernel = GpuTest;

TEST_F(EveryKernel, SmallGemmMatchesTheOracleInEveryLayout) {
  const TensorOptions on_gpu{.device = kCuda};
  for (const auto& [rows, inner, cols] : {std::array{64, 272, 36}, {37, 131, 10}, {1, 2, 65}}) {
    for (int layout = 0; layout < 4; ++layout) {
      const Tensor a = layout / 2 == 0 ? randn({2, rows, inner}, on_gpu) : randn({2, inner, rows}, on_gpu).mT();
      const Tensor b =
          layout % 2 == 0 ? randn({2, inner, cols}, on_gpu) : randn({cols, inner}, on_gpu).t().expand({2, -1, -1});
      const Tensor bias = randn({cols}, on_gpu), out = full({2, rows, cols}, kNan, on_gpu), none;
      a[1][0][1].fill_(kNan);
      const Tensor expected = matrix_product(Array(a), Array(b)).to_tensor(kFloat64, kCpu);
      submit({kSmallGemm<4>, {a, b, none}, {out}});
      EXPECT_THAT(out, IsNear(expected, 1e-6)) << rows << ' ' << layout;
      submit({kSmallGemm<8>, {a, b, bias}, {out}, {1}});
      EXPECT_THAT(out, IsNear(nn::relu(expected + bias.cpu()), 1e-6)) << rows << ' ' << layout;
    }
  }
}

}  // namespace
}  // namespace weft::testing
