#pragma once

#include <map>
#include <string>

#include "weft/core/tensor.h"

namespace weft::io {

struct Safetensors {
  // On the CPU.
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

// Reads a whole .safetensors file. Its header, of at most 100 MB, is checked against the file's size before any
// tensor is allocated. A dtype that Weft lacks is an error that names the tensor.
Safetensors load_safetensors(const std::string& path);

}  // namespace weft::io
