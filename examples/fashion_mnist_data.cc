#include "weft/examples/fashion_mnist_data.h"

#include "weft/weft.h"

namespace weft::examples {
namespace {

constexpr const char* kOp = "fashion_mnist";

std::string find_file(const std::filesystem::path& folder, const std::string& name) {
  for (const std::filesystem::path& path : {folder / name, folder / (name + ".gz")}) {
    if (is_regular_file(path)) return path;
  }
  fail(kOp, "found neither ", (folder / name).string(), " nor ", name, ".gz");
}

}  // namespace

Dataset load_fashion_mnist(const std::filesystem::path& folder, const std::string& part, Device device) {
  const std::string images_path = find_file(folder, part + "-images-idx3-ubyte"),
                    labels_path = find_file(folder, part + "-labels-idx1-ubyte");
  const Tensor pixels = io::load_idx(images_path), labels = io::load_idx(labels_path);
  if (pixels.dim() != 3 || pixels.sizes().with(0, 1) != Shape{1, 28, 28} || pixels.numel() == 0) {
    fail(kOp, images_path, " has shape ", pixels.sizes(), ", not that of 28 x 28 images");
  }
  if (labels.sizes() != Shape{pixels.size(0)} || labels.amax().item<int>() > 9) {
    fail(kOp, labels_path, " does not hold ", pixels.size(0), " labels from 0 to 9");
  }
  constexpr double kMean = 0.286, kDeviation = 0.353;
  return {(pixels.to(device).unsqueeze(1) / 255 - kMean) / kDeviation, labels.to(device, kInt64)};
}

}  // namespace weft::examples
