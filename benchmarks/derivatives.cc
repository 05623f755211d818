// Times a full gradient check, as peers/torch_ops.py does, and a physics-informed step, as peers/jax_pinn.py does.

#include <print>

#include "weft/benchmarks/timing.h"
#include "weft/examples/poisson.h"
#include "weft/tools/command_line.h"

namespace weft::benchmarks {
namespace {

void print(const std::string& name, Device device, double ms) {
  std::println(R"({{"case": "{} {}", "peer": "weft", "ms": {:.4g}}})", name, device, ms);
}

void time_gradcheck(Device device) {
  const auto block = [](const Tensor& x, const Tensor& w) {
    return tanh(nn::batch_norm(nn::conv2d(x, w, {}, {.padding = 1}), {}, {}, {}, {}, {.training = true}));
  };
  const TensorOptions options{kFloat64, device, true};
  const Tensors inputs = {randn({4, 8, 8, 8}, options), randn({8, 8, 3, 3}, options)};
  for (const bool full : {true, false}) {
    const auto check = [&] {
      if (const GradcheckResult result = gradcheck(block, inputs, {.full = full}); !result) fail("gradcheck", result);
    };
    const std::string name = concat(full ? "full" : "default", " gradcheck conv+bn+tanh f64");
    if (full) print(name + " first call", device, 1e3 * seconds_per_call(device, 1, check));
    print(name, device, 1e3 * seconds_per_call(device, 3, check));
  }
}

void time_pinn(Device device, DType dtype, int64_t count, bool profiles) {
  examples::Poisson model;
  model.to(dtype);
  model.to(device);
  optim::Adam adam(model.parameters());
  const Tensor points = rand({count, 2}, {dtype, device});
  auto step = compile([&] {
    adam.zero_grad();
    const Tensor loss = model.loss(points);
    loss.backward();
    adam.step();
    return loss.detach();
  });
  const auto first = step().item<double>();
  print(concat("pinn step ", dtype, ' ', count), device, median_ms(device, step));
  if (const auto last = step().item<double>(); !(last < first))
    fail("pinn", "the loss went from ", first, " to ", last);
  if (profiles) std::print(stderr, "{}", step.profile());
}

}  // namespace
}  // namespace weft::benchmarks

int main(int argc, char** argv) try {
  CLI::App app("Times gradient checking and higher derivatives.");
  std::string name = weft::concat(weft::Device::best());
  app.add_option("--device", name)->capture_default_str();
  const CLI::Option* profile = app.add_flag("--profile", "Also list each compiled step's kernels and their times");
  weft::tools::parse_command_line(app, argc, argv);
  const weft::Device device = weft::Device::parse(name);
  weft::benchmarks::time_gradcheck(device);
  for (const weft::DType dtype : {weft::kFloat32, weft::kFloat64}) {
    for (const int64_t count : {1024, 16384}) weft::benchmarks::time_pinn(device, dtype, count, profile->count() > 0);
  }
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
