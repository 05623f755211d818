#pragma once

#include <filesystem>
#include <string>

#include "weft/core/tensor.h"

namespace weft::examples {

struct Dataset {
  // float32 (N, 1, 28, 28), with mean near 0 and deviation near 1.
  Tensor images;
  // int64 (N), from 0 to 9.
  Tensor labels;
};

// Reads the "train" or "t10k" part from a folder of IDX files, gzipped or not.
Dataset load_fashion_mnist(const std::filesystem::path& folder, const std::string& part, Device device);

}  // namespace weft::examples
