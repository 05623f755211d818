// The cost per op on 16-element tensors, measured as peers/libtorch_overhead.cc does.

#include <print>

#include "weft/benchmarks/timing.h"
#include "weft/weft.h"

namespace weft::benchmarks {
namespace {

void run(Device device) {
  const Tensor a = rand({16}, {.device = device}), w = rand({16}, {.device = device, .requires_grad = true});
  const double add = median_ms(device, [&] { return a + a; }, 0.05);
  const double chain = median_ms(device, [&] {
    Tensor x = a;
    for (int i = 0; i < 50; ++i) x = tanh(x * w);
    x.sum().backward();
  });
  if (!equal(a + a, a * 2) || !isfinite(w.grad()).all().item<bool>()) fail("overhead", "a result is wrong");
  std::println(R"({{"device": "{}", "add_us": {:.3f}, "chain100_fwd_bwd_us": {:.1f}}})",
               device.is_cpu() ? "cpu" : "cuda", add * 1e3, chain * 1e3);
}

}  // namespace
}  // namespace weft::benchmarks

int main() try {
  weft::benchmarks::run(weft::kCpu);
  if (weft::cuda_device_count() > 0) weft::benchmarks::run(weft::kCuda);
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
