#pragma once

#include <string>

#include "weft/core/tensor.h"

namespace weft::io {

// Reads a file of unsigned bytes in the IDX format of MNIST and its kin, gzipped or not, as a uint8 CPU tensor.
Tensor load_idx(const std::string& path);

}  // namespace weft::io
