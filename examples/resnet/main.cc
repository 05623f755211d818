// Classifies pictures with a ResNet, and fine-tunes it on your own. docs/models.md says how to fetch the weights.
//
//   ./bazelw run //examples/resnet -- classify --weights model.safetensors cat.jpg
//   ./bazelw run //examples/resnet -- finetune --weights model.safetensors --output mine.safetensors FOLDER

#include <print>
#include <thread>

#include "weft/examples/divergence.h"
#include "weft/examples/resnet/classes.h"
#include "weft/examples/resnet/model.h"
#include "weft/examples/resnet/picture.h"
#include "weft/tools/command_line.h"

namespace weft::examples {
namespace {

struct Options {
  std::string weights, device = concat(Device::best()), labels, folder, output;
  std::vector<std::string> pictures;
  int64_t epochs = 5, batch_size = 32;
  double lr = 1e-3;
  bool freezes = false;
};

void classify(const io::Safetensors& file, Device device, const Options& options) {
  ResNet model = ResNet::from_weights(file.tensors);
  const int64_t classes = model.fc.weight.size(0);
  const std::vector<std::string> names = class_names(options.labels, file.metadata, classes);
  model.to(device);
  model.eval();
  const NoGrad no_grad;
  for (const std::string& path : options.pictures) {
    const Tensor logits = model(model_input(load_picture(path)).unsqueeze(0).to(device))[0];
    const auto [chances, best] = topk(softmax(logits, 0), std::min<int64_t>(classes, 5));
    std::println("{}", path);
    for (int64_t i = 0; i < best.numel(); ++i)
      std::println("  {:5.1f}%  {}", 100 * chances[i].item<double>(), names[best[i].item<size_t>()]);
  }
}

void finetune(const io::Safetensors& file, Device device, const Options& options) {
  const LabelledPictures found = find_pictures(options.folder);
  // Worker threads decode the pictures, and mirror half of them.
  const auto sample = [&](int64_t index, const Generator& generator) {
    const Tensor input = model_input(load_picture(found.paths[index]));
    return std::pair(rand({}, {}, generator).item<double>() < 0.5 ? flip(input, {2}) : input,
                     tensor(found.labels[index]));
  };
  io::DataLoader loader(io::dataset(std::ssize(found.paths), sample),
                        {.batch_size = options.batch_size,
                         .shuffle = true,
                         .num_workers = static_cast<int>(std::min(std::thread::hardware_concurrency(), 8U)),
                         .device = device});

  ResNet model = ResNet::from_weights(file.tensors);
  if (options.freezes) model.freeze();
  model.fc = nn::Linear(model.fc.weight.size(1), std::ssize(found.classes));
  model.to(device);
  // A few small batches would spoil the statistics that batch norm gathered from ImageNet.
  model.eval();

  // The new classifier has everything to learn, and the other layers little.
  std::vector<Tensor> pretrained = model.parameters();
  pretrained.resize(pretrained.size() - model.fc.parameters().size());
  optim::AdamW adamw(model.fc.parameters(), {.lr = options.lr});
  adamw.add_param_group(pretrained, {.lr = options.lr / 20});
  optim::CosineSchedule schedule(adamw, options.epochs * loader.size());

  auto step = compile([&](const Tensor& images, const Tensor& labels) {
    const Autocast mixed(device.is_cuda() ? std::optional(kBFloat16) : std::nullopt);
    const Tensor loss = nn::cross_entropy(model(images), labels);
    adamw.zero_grad();
    loss.backward();
    adamw.step();
    schedule.step();
    return loss.detach();
  });

  std::println("{} pictures of {} classes", found.paths.size(), found.classes.size());
  while (loader.epoch() < options.epochs) {
    Tensor total = zeros({}, {.device = device});
    for (const auto& [images, labels] : loader) total += step(images, labels);
    std::println("epoch {}/{}: loss {:.4f}", loader.epoch(), options.epochs, (total / loader.size()).item<double>());
    std::fflush(stdout);
  }
  check_finite(model);
  io::save_safetensors(options.output, model.state_dict(), metadata_for(found.classes));
}

}  // namespace
}  // namespace weft::examples

int main(int argc, char** argv) try {
  weft::examples::Options options;
  CLI::App app("Classifies pictures with ResNet-18 or -50, and fine-tunes it.");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();
  CLI::App *classify = app.add_subcommand("classify", "Lists each picture's likeliest classes"),
           *finetune = app.add_subcommand("finetune", "Learns new classes");
  for (CLI::App* command : {classify, finetune}) {
    command->add_option("--weights", options.weights, "A safetensors file from timm or torchvision")->required();
    command->add_option("--device", options.device, "cpu, cuda or cuda:N");
  }
  classify->add_option("pictures", options.pictures, "JPEG or PNG files")->required();
  classify->add_option("--labels", options.labels, "The classes' names: one per line, or a config.json with id2label");
  finetune->add_option("folder", options.folder, "Holds a folder of pictures for each class")->required();
  finetune->add_option("--output", options.output, "Where the new weights go")
      ->required()
      ->check(weft::tools::check_output);
  finetune->add_option("--epochs", options.epochs)->check(CLI::Range(1, 1'000'000));
  finetune->add_option("--batch-size", options.batch_size)->check(CLI::Range(1, 1'000'000));
  finetune->add_option("--lr", options.lr, "The classifier's; the other layers get a twentieth");
  finetune->add_flag("--freeze", options.freezes, "Trains only the classifier");
  weft::tools::parse_command_line(app, argc, argv);
  (classify->parsed() ? weft::examples::classify : weft::examples::finetune)(
      weft::io::load_safetensors(options.weights), weft::Device::parse(options.device), options);
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
