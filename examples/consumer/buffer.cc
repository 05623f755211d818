// Uses a tensor as a plain buffer, which takes only Weft's lowest package.

#include <numeric>
#include <print>

#include "weft/core/tensor_factory.h"

int main() {
  using namespace weft;
  const Tensor counts = allocate("buffer", {2, 3}, kInt64, kCpu);
  std::iota(counts.data<int64_t>(), counts.data<int64_t>() + counts.numel(), 0);
  std::println("sizes {}", counts.sizes());
  return counts.data<int64_t>()[counts.stride(0)] == 3 ? 0 : 1;
}
