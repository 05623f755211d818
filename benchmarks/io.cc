// Times epochs of the data loader, as peers/torch_loader.py does, and loading a safetensors file.

#include <filesystem>
#include <print>
#include <random>

#include "weft/benchmarks/timing.h"
#include "weft/weft.h"

namespace weft::benchmarks {
namespace {

constexpr int64_t kImages = 60'000;

void report(std::string_view name, double ms) { std::println(R"({{"case": "{}", "ms": {:.2f}}})", name, ms); }

void time_epochs(std::string_view name, const io::Dataset<2>& dataset) {
  for (const int workers : {0, 2}) {
    io::DataLoader loader(dataset, {.batch_size = 128, .shuffle = true, .num_workers = workers});
    report(concat(name, ", ", workers, " workers"), median_ms(kCpu, [&] {
             int64_t seen = 0;
             for (const auto& [images, labels] : loader) seen += labels.numel();
             if (seen != kImages) fail("io", "an epoch had ", seen, " samples");
           }));
  }
}

void time_loader() {
  const Tensor images = rand({kImages, 1, 28, 28}), labels = randint(0, 10, {kImages});
  time_epochs("tensors", io::dataset(images, labels));
  time_epochs("function", io::dataset(kImages, [&](int64_t i, const Generator& generator) {
                return std::pair(flip(images[i], {-1}) + 0.1 * randn({1, 28, 28}, {}, generator), labels[i]);
              }));
}

void time_loading() {
  const std::string path =
      std::filesystem::temp_directory_path() / concat("weft", std::random_device()(), ".safetensors");
  StateDict weights;
  for (int layer = 0; layer < 50; ++layer) weights[concat(layer)] = rand({2'500'000});
  io::save_safetensors(path, weights);
  for (const bool mmap : {false, true})
    report(mmap ? "500 MB, mapped" : "500 MB, copied", median_ms(kCpu, [&] { io::load_safetensors(path, {mmap}); }));
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace weft::benchmarks

int main() try {
  weft::benchmarks::time_loader();
  weft::benchmarks::time_loading();
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
