// Times one training step of a reference workload, as peers/torch_train.py does, and prints one JSON line.

#include <format>
#include <iostream>

#include "weft/benchmarks/timing.h"
#include "weft/examples/gpt2/model.h"
#include "weft/examples/models.h"
#include "weft/examples/resnet/model.h"
#include "weft/tools/command_line.h"

namespace weft::benchmarks {
namespace {

struct Workload {
  std::unique_ptr<nn::Layer> (*model)();
  Shape input;
  int64_t classes;
  // Whether a GPU uses bfloat16.
  bool is_mixed;
  std::unique_ptr<optim::Optimizer> (*optimizer)(List<Tensor>);
  // Whether the input is tokens, each with a label of its own.
  bool is_text = false;
};

template <auto kMake>
std::unique_ptr<nn::Layer> boxed() {
  return std::make_unique<decltype(kMake())>(kMake());
}

examples::ResNet resnet18() { return examples::ResNet({.depth = 18, .classes = 10, .has_small_stem = true}); }
examples::ResNet resnet50() { return examples::ResNet({.depth = 50}); }
examples::Gpt2 gpt2() { return examples::Gpt2({.vocabulary = 50304}); }

std::unique_ptr<optim::Optimizer> adamw(List<Tensor> parameters) {
  return std::make_unique<optim::AdamW>(parameters, optim::AdamWOptions{.lr = 1e-4});
}

std::unique_ptr<optim::Optimizer> sgd(List<Tensor> parameters) {
  return std::make_unique<optim::SGD>(parameters, optim::SGDOptions{.lr = 1e-2, .momentum = 0.9, .weight_decay = 5e-4});
}

// Nothing was tuned on these two: they have odd sizes, other activations, layer norm, dropout and average pooling.
nn::Sequential other_mlp() {
  return nn::Sequential(nn::Linear(300, 1000), nn::LayerNorm(1000), nn::GELU(), nn::Dropout(0.1), nn::Linear(1000, 200),
                        nn::Tanh(), nn::Linear(200, 37));
}

nn::Sequential other_cnn() {
  return nn::Sequential(nn::Conv2d(3, 24, 5, {.padding = 2}), nn::GELU(), nn::AvgPool2d(2),
                        nn::Conv2d(24, 96, 3, {.stride = 2, .bias = false}), nn::BatchNorm2d(96), nn::Sigmoid(),
                        nn::Dropout(0.2), nn::Flatten(), nn::Linear(7776, 20));
}

const std::map<std::string, Workload>& workloads() {
  static const std::map<std::string, Workload> all = {
      {"mlp", {boxed<examples::mlp>, {256, 784}, 10, false, adamw}},
      {"cnn", {boxed<examples::cnn>, {128, 1, 28, 28}, 10, true, sgd}},
      {"resnet18", {boxed<resnet18>, {256, 3, 32, 32}, 10, true, sgd}},
      {"resnet50", {boxed<resnet50>, {256, 3, 224, 224}, 1000, true, sgd}},
      {"gpt2", {boxed<gpt2>, {16, 1024}, 50304, true, adamw, true}},
      {"other_mlp", {boxed<other_mlp>, {173, 300}, 37, false, adamw}},
      {"other_cnn", {boxed<other_cnn>, {77, 3, 40, 40}, 20, true, sgd}},
  };
  return all;
}

void run(const std::string& name, Device device, const std::string& mode, bool profiles) {
  constexpr int64_t kBatches = 4;
  const Workload& workload = workloads().at(name);
  const std::unique_ptr<nn::Layer> model = workload.model();
  model->to(device);
  const auto optimizer = workload.optimizer(model->parameters());
  optim::CosineSchedule schedule(*optimizer, 1'000'000);
  std::vector<Tensor> inputs, labels;
  for (int batch = 0; batch < kBatches; ++batch) {
    inputs.push_back(workload.is_text ? randint(0, workload.classes, workload.input, {.device = device})
                                      : randn(workload.input, {.device = device}));
    labels.push_back(randint(0, workload.classes, {workload.is_text ? workload.input.product() : workload.input[0]},
                             {.device = device}));
  }

  const auto eager = [&](const Tensor& input, const Tensor& label) {
    const Autocast mixed(workload.is_mixed && device.is_cuda() ? std::optional(kBFloat16) : std::nullopt);
    optimizer->zero_grad();
    Tensor loss = nn::cross_entropy((*model)(input).flatten(0, -2), label);
    loss.backward();
    optimizer->step();
    schedule.step();
    return loss;
  };
  auto compiled = compile(eager);

  Tensor loss;
  int64_t steps = 0;
  const auto step = [&] {
    const int64_t batch = steps++ % kBatches;
    loss = mode == "eager" ? eager(inputs[batch], labels[batch]) : compiled(inputs[batch], labels[batch]);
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
             R"({{"workload": "{}", "peer": "weft_{}", "first_step_s": {:.2f}, "peak_mib": {}, "step_ms": {:.4f}, "losses": [{:.3f}, {:.3f}]}})",
             name, mode, first_step, peak >> 20, ms, first_loss, last_loss)
      << '\n';
  if (profiles) std::cerr << compiled.profile(inputs[0], labels[0]);
}

}  // namespace
}  // namespace weft::benchmarks

int main(int argc, char** argv) try {
  CLI::App app("Times one training step.");
  std::string workload, device = weft::concat(weft::Device::best()), mode = "eager";
  app.add_option("workload", workload)->required()->check(CLI::IsMember(weft::benchmarks::workloads()));
  app.add_option("--device", device)->capture_default_str();
  app.add_option("--mode", mode)->check(CLI::IsMember({"eager", "compiled"}))->capture_default_str();
  app.add_flag_callback("--vendor-kernels", [] { weft::set_vendor_kernels(true); }, "Use cuDNN's batch norm");
  const CLI::Option* profile = app.add_flag("--profile", "Also list the compiled step's kernels and their times");
  weft::tools::parse_command_line(app, argc, argv);
  weft::benchmarks::run(workload, weft::Device::parse(device), mode, profile->count() > 0);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
