// Solves the equation in poisson.h with Adam and then L-BFGS, and compares the result with the known solution.
//
//   ./bazelw run //examples:pinn -- [--device cpu|cuda]

#include <print>

#include "weft/examples/poisson.h"
#include "weft/tools/command_line.h"

namespace weft::examples {
namespace {

void run(Device device) {
  const TensorOptions options{kFloat64, device};
  Poisson model;
  model.to(kFloat64);
  model.to(device);
  const std::vector<Tensor> parameters = model.parameters();
  const Tensor points = rand({1024, 2}, options), unseen = rand({4096, 2}, options);
  const auto report = [&](const char* stage) {
    const Tensor error = abs(model(unseen) - exact_solution(unseen)).amax();
    std::println("after {}: loss {:.2e}, largest error {:.2e}", stage, model.loss(points).item<double>(),
                 error.item<double>());
  };

  // The loss holds second derivatives, so its gradient takes third ones. compile() fuses them all.
  const auto loss_and_gradient = compile([&] {
    model.zero_grad();
    const Tensor loss = model.loss(points);
    loss.backward();
    return loss.detach();
  });

  // Adam gets near a solution from anywhere,
  optim::Adam adam(parameters, {.lr = 3e-3});
  auto adam_step = compile([&] { adam.step(loss_and_gradient); });
  for (int step = 0; step < 1000; ++step) adam_step();
  report("Adam");

  // and from there L-BFGS, which estimates the curvature, converges far faster.
  optim::LBFGS lbfgs(parameters,
                     {.max_iter = 1000, .tolerance_change = 1e-14, .line_search_fn = optim::LineSearch::kStrongWolfe});
  lbfgs.step(loss_and_gradient);
  report("L-BFGS");
}

}  // namespace
}  // namespace weft::examples

int main(int argc, char** argv) try {
  CLI::App app("Solves Poisson's equation with a physics-informed network.");
  std::string device = weft::concat(weft::Device::best());
  app.add_option("--device", device, "cpu, cuda or cuda:N")->capture_default_str();
  weft::tools::parse_command_line(app, argc, argv);
  weft::examples::run(weft::Device::parse(device));
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
