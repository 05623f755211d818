#pragma once

// Where the names of classes come from.

#include <filesystem>
#include <vector>

#include "weft/io/safetensors.h"

namespace weft::examples {

struct LabelledPictures {
  std::vector<std::string> classes;
  std::vector<std::filesystem::path> paths;
  std::vector<int64_t> labels;
};

// The JPEG and PNG files below each folder in `root`, whose name is their class. Hidden ones are passed over.
LabelledPictures find_pictures(const std::filesystem::path& root);

// For a weights file, so that it names its own classes.
io::Metadata metadata_for(const std::vector<std::string>& classes);
// From a file of labels if one is given, or else from the weights' metadata, or else numbers.
std::vector<std::string> class_names(const std::filesystem::path& labels, const io::Metadata& metadata, int64_t count);

}  // namespace weft::examples
