#pragma once

#include <filesystem>

#include "weft/core/tensor.h"

namespace weft::examples {

// A JPEG or PNG file of up to 2^28 pixels as uint8 RGB, (3, height, width). It is turned upright, and what is
// transparent becomes white.
Tensor load_picture(const std::filesystem::path& path);

// What an ImageNet model takes: the middle of the picture as float32 (3, side, side), normalized.
Tensor model_input(const Tensor& picture, int64_t side = 224);

}  // namespace weft::examples
