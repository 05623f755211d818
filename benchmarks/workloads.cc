#include "weft/benchmarks/workloads.h"

#include "weft/benchmarks/other_models.h"
#include "weft/examples/gpt2/model.h"
#include "weft/examples/models.h"
#include "weft/examples/resnet/model.h"

namespace weft::benchmarks {
namespace {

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

std::unique_ptr<nn::Layer> model_on(Device device, const Workload& workload) {
  std::unique_ptr<nn::Layer> model = workload.model();
  model->to(device);
  return model;
}

}  // namespace

const std::map<std::string, Workload>& workloads() {
  static const std::map<std::string, Workload> all = {
      {"mlp", {boxed<examples::mlp>, {256, 784}, 10, false, adamw}},
      {"cnn", {boxed<examples::cnn>, {128, 1, 28, 28}, 10, true, sgd}},
      {"resnet18", {boxed<resnet18>, {256, 3, 32, 32}, 10, true, sgd}},
      {"resnet50", {boxed<resnet50>, {256, 3, 224, 224}, 1000, true, sgd}},
      {"gpt2", {boxed<gpt2>, {16, 1024}, 50304, true, adamw, true}},
      {"other_mlp", {boxed<other_mlp>, {173, 300}, 37, false, adamw}},
      {"other_cnn", {boxed<other_cnn>, {77, 3, 40, 40}, 20, true, sgd}},
      {"vit", {boxed<vit>, {128, 3, 224, 224}, 1000, true, adamw}},
      {"mobilenet", {boxed<mobilenet>, {128, 3, 224, 224}, 1000, true, sgd}},
      {"mobilenet_v2", {boxed<mobilenet_v2>, {160, 3, 192, 192}, 1000, true, sgd}},
      {"small_llama", {boxed<small_llama>, {12, 1024}, 16000, true, adamw, true}},
      {"llama", {boxed<llama>, {4, 2048}, 8192, true, adamw, true}},
  };
  return all;
}

Trainer::Trainer(const Workload& workload, Device device)
    : model_(model_on(device, workload)),
      optimizer_(workload.optimizer(model_->parameters())),
      schedule_(*optimizer_, 1'000'000),
      autocast_(workload.is_mixed && device.is_cuda() ? std::optional(kBFloat16) : std::nullopt) {}

Tensor Trainer::step(const Tensor& input, const Tensor& labels) {
  const Autocast mixed(autocast_);
  optimizer_->zero_grad();
  Tensor loss = nn::cross_entropy((*model_)(input).flatten(0, -2), labels);
  loss.backward();
  optimizer_->step();
  schedule_.step();
  return loss;
}

}  // namespace weft::benchmarks
