// Solves a linear system with one of Weft's packages, and fails unless the residual is small.

#include "weft/linalg/solve.h"

#include <print>

#include "weft/ops/matmul.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/random.h"
#include "weft/ops/reduce.h"

#if defined(WEFT_CUDA) || __has_include(<Eigen/Core>) || __has_include("weft/nn/module.h")
#error "@weft//linalg leaked a definition or an include path"
#endif

int main() {
  using namespace weft;
  const Tensor a = randn({8, 8}, {.dtype = kFloat64}), b = randn({8, 2}, {.dtype = kFloat64});
  const double residual = abs(matmul(a, linalg::solve(a, b)) - b).sum().item<double>();
  std::println("residual {:.1e}", residual);
  return residual < 1e-9 ? 0 : 1;
}
