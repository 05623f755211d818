// Times one training step of a reference workload, as peers/torch_train.py does, and prints one JSON line.

#include <format>
#include <iostream>

#include "weft/benchmarks/timing.h"
#include "weft/examples/models.h"
#include "weft/tools/command_line.h"

namespace weft::benchmarks {
namespace {

struct Workload {
  nn::Sequential (*model)();
  Shape input;
  int64_t classes;
  // Whether a GPU uses bfloat16.
  bool is_mixed;
  std::unique_ptr<optim::Optimizer> (*optimizer)(List<Tensor>);
};

std::unique_ptr<optim::Optimizer> adamw(List<Tensor> parameters) {
  return std::make_unique<optim::AdamW>(parameters, optim::AdamWOptions{.lr = 1e-4});
}

std::unique_ptr<optim::Optimizer> sgd(List<Tensor> parameters) {
  return std::make_unique<optim::SGD>(parameters, optim::SGDOptions{.lr = 1e-2, .momentum = 0.9, .weight_decay = 5e-4});
}

const std::map<std::string, Workload>& workloads() {
  static const std::map<std::string, Workload> all = {
      {"mlp", {examples::mlp, {256, 784}, 10, false, adamw}},
      {"cnn", {examples::cnn, {128, 1, 28, 28}, 10, true, sgd}},
  };
  return all;
}

void run(const std::string& name, Device device) {
  constexpr int64_t kBatches = 4;
  const Workload& workload = workloads().at(name);
  nn::Sequential model = workload.model();
  model.to(device);
  const auto optimizer = workload.optimizer(model.parameters());
  optim::CosineSchedule schedule(*optimizer, 1'000'000);
  std::vector<Tensor> inputs, labels;
  for (int batch = 0; batch < kBatches; ++batch) {
    inputs.push_back(randn(workload.input, {.device = device}));
    labels.push_back(randint(0, workload.classes, {workload.input[0]}, {.device = device}));
  }

  Tensor loss;
  int64_t steps = 0;
  const auto step = [&] {
    const Autocast mixed(workload.is_mixed && device.is_cuda() ? std::optional(kBFloat16) : std::nullopt);
    const int64_t batch = steps++ % kBatches;
    optimizer->zero_grad();
    loss = nn::cross_entropy(model(inputs[batch]), labels[batch]);
    loss.backward();
    optimizer->step();
    schedule.step();
  };
  const double first_step = seconds_per_call(device, 1, step), first_loss = loss.item<double>();
  reset_peak_memory(device);
  step();
  const int64_t peak = memory_stats(device).peak_bytes;
  const double ms = median_ms(device, step), last_loss = loss.item<double>();
  if (!(last_loss < first_loss))
    fail(name, "the loss went from ", first_loss, " to ", last_loss, " in ", steps, " steps");
  std::cout
      << std::format(
             R"({{"workload": "{}", "peer": "weft_eager", "first_step_s": {:.2f}, "peak_mib": {}, "step_ms": {:.4f}}})",
             name, first_step, peak >> 20, ms)
      << '\n';
}

}  // namespace
}  // namespace weft::benchmarks

int main(int argc, char** argv) try {
  CLI::App app("Times one training step.");
  std::string workload, device = weft::concat(weft::Device::best()), mode = "eager";
  app.add_option("workload", workload)->required()->check(CLI::IsMember(weft::benchmarks::workloads()));
  app.add_option("--device", device)->capture_default_str();
  app.add_option("--mode", mode)->check(CLI::IsMember({"eager"}))->capture_default_str();
  app.add_flag_callback("--vendor-kernels", [] { weft::set_vendor_kernels(true); }, "Use cuDNN's batch norm");
  weft::tools::parse_command_line(app, argc, argv);
  weft::benchmarks::run(workload, weft::Device::parse(device));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
