#include "weft/examples/fashion_mnist_options.h"

#include "weft/tools/command_line.h"

namespace weft::examples {

Options parse_options(int argc, char** argv) {
  Options options{.data = std::filesystem::read_symlink("/proc/self/exe") +=
                  ".runfiles/weft/examples/data/fashion_mnist"};
  CLI::App app("Trains a convolutional network on Fashion-MNIST.");
  app.add_option("--data", options.data, "A folder with the four IDX files, gzipped or not; by default a small subset")
      ->type_name("DIR");
  app.add_option("--device", options.device, "cpu, cuda or cuda:N; by default a GPU if there is one");
  app.add_option("--epochs", options.epochs, "Passes over the training images")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  app.add_option("--seed", options.seed, "Of the initial weights and the order of the images")->capture_default_str();
  app.add_option("--checkpoint", options.checkpoint,
                 "Saves the run here after each epoch, and resumes from it if it exists")
      ->type_name("FILE");
  app.add_option("--log", options.log, "Logs each step's loss in this folder, for TensorBoard")->type_name("DIR");
  tools::parse_command_line(app, argc, argv);
  return options;
}

}  // namespace weft::examples
