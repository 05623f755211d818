// Times the large single ops of peers/torch_ops.py on a GPU, and prints one JSON line each.

#include <functional>
#include <print>

#include "weft/benchmarks/timing.h"
#include "weft/weft.h"

namespace weft::benchmarks {
namespace {

using Op = std::function<Tensors(const Tensors&)>;

Tensor noise(const Shape& sizes, DType dtype = kFloat32) { return randn(sizes, {dtype, kCuda}); }

// The first result, for the first two rows of the inputs, must match the CPU's.
void check(const char* name, const Op& op, const Tensors& inputs) {
  Tensors few, on_cpu;
  for (const Tensor& input : inputs) {
    few.push_back(input.size(0) == inputs[0].size(0) ? input[Slice(0, 2)] : input);
    on_cpu.push_back(few.back().cpu());
  }
  const Tensor expected = op(on_cpu)[0].to(kFloat32), actual = op(few)[0].to(kCpu, kFloat32);
  if (!allclose(actual, expected, {.rtol = 0.02, .atol = 0.02})) fail(name, "the GPU's result differs from the CPU's");
}

void report(const char* name, const Op& op, const Tensors& inputs) {
  check(name, op, inputs);
  const double ms = median_ms(kCuda, [&] { op(inputs); });
  std::println(R"({{"case": "{}", "peer": "weft", "ms": {:.4f}}})", name, ms);
  std::fflush(stdout);
}

void report(const char* name, const std::function<Tensor(const Tensor&)>& op, const Tensor& input) {
  report(name, [&](const Tensors& x) { return Tensors{op(x[0])}; }, {input});
}

void report_with_backward(const char* name, const std::function<Tensor(const Tensors&)>& op, const Tensors& inputs) {
  const Tensor seed = empty_like(op(inputs)).normal_();
  const auto both_ways = [&](const Tensors& given) {
    Tensors args, leaves;
    for (const Tensor& x : given) {
      args.push_back(x.detach().requires_grad_(is_floating(x.dtype())));
      if (args.back().requires_grad()) leaves.push_back(args.back());
    }
    const Tensor out = op(args);
    const bool is_whole = out.sizes() == seed.sizes();
    return grad({out}, leaves, {(is_whole ? seed : seed.narrow(0, 0, out.size(0))).to(out.device())});
  };
  report(name, both_ways, inputs);
}

void run() {
  const Tensor a = noise({8192, 8192}), b = noise({8192, 8192}), h = a.to(kBFloat16);
  report("copy f32 8192x8192", [](const Tensor& x) { return x.clone(); }, a);
  report("add f32 8192x8192", [](const Tensors& x) { return Tensors{x[0] + x[1]}; }, {a, b});
  report("add row-broadcast bf16 8192x8192", [](const Tensor& x) { return x + x[0]; }, h);
  report("transpose copy f32 8192x8192", [](const Tensor& x) { return x.t().contiguous(); }, a);
  report("tril f32 8192x8192", [](const Tensor& x) { return tril(x); }, a);
  report("sum dim0 f32 8192x8192", [](const Tensor& x) { return x.sum(0); }, a);
  report("softmax bf16 8192x8192", [](const Tensor& x) { return softmax(x, -1); }, h);
  report("matmul bf16 8192^3", [](const Tensor& x) { return matmul(x, x.size(0) == x.size(1) ? x : x.t()); }, h);

  report("compiled chain of 10 ops f32 8192x8192",
         compile([](const Tensor& x) { return tanh(sqrt(abs(x * 2 - 1) + 0.5) * x) / 3 + nn::relu(x); }), a);
  const auto softmax_of_primitives = compile([](const Tensor& x) {
    const Tensor weights = exp(x - x.amax(-1, true));
    return weights / weights.sum(-1, true);
  });
  report("compiled softmax of primitives f32 8192x8192", softmax_of_primitives, a);

  const Tensor width = noise({768}, kBFloat16);
  report_with_backward("layer_norm fwd+bwd bf16 65536x768",
                       [](const Tensors& x) { return nn::layer_norm(x[0], {768}, x[1], x[2]); },
                       {noise({65536, 768}, kBFloat16), width, width});
  report_with_backward("cross_entropy fwd+bwd bf16 16384x50304",
                       [](const Tensors& x) { return nn::cross_entropy(x[0], x[1]); },
                       {noise({16384, 50304}, kBFloat16), randint(0, 50304, {16384}, {.device = kCuda})});
  const Tensor image = channels_last(noise({256, 64, 112, 112}, kBFloat16)), channels = noise({64});
  const auto norm = [](const Tensors& x) { return nn::batch_norm(x[0], {}, {}, x[1], x[2], {.training = true}); };
  report_with_backward("batch_norm fwd+bwd bf16 nhwc 256x64x112x112", norm, {image, channels, channels});
  report_with_backward("max_pool2d 3/2/1 fwd+bwd bf16 nhwc 256x64x112x112",
                       [](const Tensors& x) { return nn::max_pool2d(x[0], 3, {.stride = 2, .padding = 1}); }, {image});
}

}  // namespace
}  // namespace weft::benchmarks

int main() try { weft::benchmarks::run(); } catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
