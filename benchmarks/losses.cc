// Weft's half of peers/torch_losses.py: trains a workload from given weights and batches, and prints each step's loss.

#include <print>

#include "weft/benchmarks/workloads.h"
#include "weft/tools/command_line.h"

namespace weft::benchmarks {
namespace {

// By position, because the peers' models have other names for them.
void load_parameters(nn::Module& model, StateDict numbered) {
  StateDict named;
  for (const auto& [name, parameter] : model.named_parameters()) {
    const auto entry = numbered.extract(concat(named.size()));
    if (entry.empty()) fail("losses", "the file has no parameter ", named.size(), ", for ", name);
    named[name] = entry.mapped();
  }
  if (!numbered.empty()) fail("losses", "the file has ", numbered.size(), " more parameters than the model");
  model.load_state_dict(named, {.strict = false});
}

void run(const Workload& workload, const std::filesystem::path& folder, int64_t steps, Device device) {
  Trainer trainer(workload, device);
  load_parameters(trainer.model(), io::load_safetensors(folder / "parameters.safetensors").tensors);
  const StateDict batches = io::load_safetensors(folder / "batches.safetensors").tensors;
  const Tensor inputs = batches.at("inputs").to(device), labels = batches.at("labels").to(device);
  auto step = compile([&](int64_t batch) { return trainer.step(inputs[batch], labels[batch]); });
  for (int64_t number = 0; number < steps; ++number) std::println("{}", step(number % inputs.size(0)).item<double>());
}

}  // namespace
}  // namespace weft::benchmarks

int main(int argc, char** argv) try {
  CLI::App app("Prints the loss of each compiled training step.");
  std::string workload, folder, device = weft::concat(weft::Device::best());
  int64_t steps = 50;
  app.add_option("workload", workload)->required()->check(CLI::IsMember(weft::benchmarks::workloads()));
  app.add_option("folder", folder, "Holds parameters.safetensors and batches.safetensors")->required();
  app.add_option("--steps", steps)->check(CLI::PositiveNumber)->capture_default_str();
  app.add_option("--device", device)->capture_default_str();
  weft::tools::parse_command_line(app, argc, argv);
  weft::benchmarks::run(weft::benchmarks::workloads().at(workload), folder, steps, weft::Device::parse(device));
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
