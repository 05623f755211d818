// Weft's half of compare.py: from published weights and given batches, the first logits and each SGD step's loss.

#include <print>

#include "weft/examples/gpt2/model.h"
#include "weft/examples/gpt2/tokenizer.h"
#include "weft/examples/resnet/model.h"
#include "weft/tools/command_line.h"

namespace weft::testing {
namespace {

StateDict train(nn::Layer& model, const io::Safetensors& task, Device device) {
  const Tensor inputs = task.tensors.at("inputs").to(device), labels = task.tensors.at("labels").to(device);
  model.to(device);
  model.eval();
  StateDict results = {{"logits", model(inputs[0]).detach()}};
  model.train();
  optim::SGD sgd(model.parameters(), {.lr = std::stod(task.metadata.at("lr")), .momentum = 0.9});
  auto step = compile([&](int64_t batch) {
    sgd.zero_grad();
    const Tensor loss = nn::cross_entropy(model(inputs[batch]).flatten(0, -2), labels[batch].flatten());
    loss.backward();
    sgd.step();
    return loss.detach();
  });
  std::vector<Tensor> losses;
  while (std::ssize(losses) < inputs.size(0)) losses.push_back(step(std::ssize(losses)));
  results["losses"] = stack(losses);
  return results;
}

void run(const std::filesystem::path& folder, const std::string& weights_path, const std::string& tokenizer,
         Device device) {
  const io::Safetensors task = io::load_safetensors(folder / "task.safetensors");
  StateDict weights = io::load_safetensors(weights_path).tensors, results;
  if (tokenizer.empty()) {
    auto model = examples::ResNet::from_weights(weights);
    results = train(model, task, device);
    weights = model.state_dict();
  } else {
    auto model = examples::Gpt2::from_weights(weights);
    results = train(model, task, device);
    weights = model.published_weights();
    const std::vector<int64_t> tokens = examples::Tokenizer(tokenizer).encode(task.metadata.at("text"));
    results["tokens"] = from_span(tokens, {std::ssize(tokens)});
  }
  io::save_safetensors(folder / "results.safetensors", results);
  io::save_safetensors(folder / "trained.safetensors", weights);
}

}  // namespace
}  // namespace weft::testing

int main(int argc, char** argv) try {
  CLI::App app("Reads task.safetensors in a folder, and writes results.safetensors and trained.safetensors there.");
  std::string folder, weights, tokenizer, device = "cpu";
  app.add_option("folder", folder)->required();
  app.add_option("--weights", weights)->required();
  app.add_option("--tokenizer", tokenizer, "For GPT-2; without it, the weights are a ResNet's");
  app.add_option("--device", device);
  weft::tools::parse_command_line(app, argc, argv);
  weft::testing::run(folder, weights, tokenizer, weft::Device::parse(device));
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
