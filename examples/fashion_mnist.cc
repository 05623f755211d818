// Trains a small convolutional network to tell ten kinds of clothing apart.
//
//   ./bazelw run //examples:fashion_mnist -- [--data DIR] [--device cpu|cuda] [--epochs N] [--checkpoint FILE] [--log
//   DIR]
//
// Under torchrun, mpirun or srun it is data parallel, with each batch shared among the processes.

#include <format>
#include <iostream>
#include <optional>

#include "weft/dist/dist.h"
#include "weft/examples/fashion_mnist_data.h"
#include "weft/examples/fashion_mnist_options.h"
#include "weft/examples/models.h"
#include "weft/examples/progress.h"
#include "weft/weft.h"

namespace weft::examples {
namespace {

constexpr int64_t kBatchSize = 128;

void train(nn::Sequential& model, const Dataset& data, const Options& options, const dist::World& world) {
  const Device device = data.images.device();

  // With several processes, backward() now averages their gradients.
  const dist::DataParallel parallel(model, world);

  // The loader cuts the data into batches, in a new random order each epoch.
  const int64_t share = (kBatchSize + world.size() - 1) / world.size();
  io::DataLoader loader(io::dataset(data.images, data.labels),
                        dist::shard(world, {.batch_size = share, .shuffle = true}));
  const auto steps_taken = [&] { return loader.epoch() * loader.size() + loader.batch(); };

  // The optimizer shares the model's tensors, and the schedule lowers its learning rate to zero by the last step.
  optim::SGD sgd(model.parameters(), {.lr = 0.05, .momentum = 0.9, .weight_decay = 5e-4});
  optim::CosineSchedule schedule(sgd, options.epochs * loader.size());

  // These four are all that a stopped run needs in order to go on.
  const io::CheckpointParts parts = {{"model", model}, {"optimizer", sgd}, {"schedule", schedule}, {"loader", loader}};
  if (options.checkpoint && dist::resume(world, *options.checkpoint, parts))
    std::println(std::cout, "resuming after epoch {}", loader.epoch());
  std::optional<io::SummaryWriter> log;
  if (options.log && world.rank() == 0) log = io::SummaryWriter(*options.log, {.purge_step = steps_taken() + 1});

  // compile() fuses the forward pass, the backward pass and the update. Without it, the same lines run op by op.
  auto step = compile([&](const Tensor& images, const Tensor& labels) {
    // On a GPU, convolutions and products run in bfloat16, while the weights and the loss stay float32.
    const Autocast mixed(device.is_cuda() ? std::optional(kBFloat16) : std::nullopt);
    const Tensor loss = nn::cross_entropy(model(images), labels);

    sgd.zero_grad();  // Forget the last batch's gradients,
    loss.backward();  // find this batch's,
    sgd.step();       // and move the weights against them.
    schedule.step();
    return loss.detach();
  });

  model.train();
  while (loader.epoch() < options.epochs) {
    Progress progress(std::format("epoch {}/{}", loader.epoch() + 1, options.epochs), loader.size());
    // The sum stays on the device: reading each loss with item() would make the host wait at every step.
    Tensor total_loss = zeros({}, {.device = device});

    for (auto [images, labels] : loader) {
      const Tensor loss = step(images, labels);
      total_loss += loss;
      if (log) log->add_scalar("loss", loss, steps_taken());
      progress.advance();
    }
    world.all_reduce(total_loss, dist::ReduceOp::kMean);
    progress.finish(std::format("loss {:.4f}", (total_loss / loader.size()).item<double>()));
    if (log) log->flush();
    if (options.checkpoint) dist::save_checkpoint(world, *options.checkpoint, parts);
  }
}

double accuracy(nn::Sequential& model, const Dataset& data) {
  model.eval();          // Batch norm now uses the statistics that it gathered in training,
  const NoGrad no_grad;  // and nothing is kept for a backward pass.
  std::vector<Tensor> guesses;
  for (const Tensor& images : split(data.images, kBatchSize)) guesses.push_back(model(images).argmax(1));
  return (cat(guesses) == data.labels).to(kFloat64).mean().item<double>();
}

void run(const Options& options) {
  // Without a launcher, the world is this one process.
  const dist::World world(dist::WorldOptions::on(options.device));
  if (world.rank() != 0) std::cout.setstate(std::ios::failbit);  // Only one process prints.
  const Device device = world.device();
  const Dataset training = load_fashion_mnist(options.data, "train", device);
  const Dataset test = load_fashion_mnist(options.data, "t10k", device);
  std::println(std::cout, "training on {} images, on {}", training.labels.numel(), device.name());

  manual_seed(options.seed);
  nn::Sequential model = cnn();
  model.to(device);
  train(model, training, options, world);
  std::println(std::cout, "test accuracy: {:.4f}", accuracy(model, test));
}

}  // namespace
}  // namespace weft::examples

int main(int argc, char** argv) try {
  weft::examples::run(weft::examples::parse_options(argc, argv));
} catch (const std::exception& error) {
  std::println(std::cerr, "{}", error.what());
  return 1;
}
