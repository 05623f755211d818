#pragma once

// Everything that a training run needs to go on, in one safetensors file.
//
//   const io::CheckpointParts parts = {{"model", model}, {"optimizer", sgd}, {"loader", loader}};
//   if (std::filesystem::exists(path)) io::load_checkpoint(path, parts);
//   ...
//   io::save_checkpoint(path, parts);

#include <string>
#include <vector>

#include "weft/core/state.h"
#include "weft/io/safetensors.h"

namespace weft::io {

// An object and its name in the file. The object must outlive the list.
struct CheckpointPart {
  // Any text without a '/'.
  std::string name;
  Stateful& object;
};

using CheckpointParts = std::vector<CheckpointPart>;

// Saves the parts and the global random state, as atomically and durably as save_safetensors.
void save_checkpoint(const std::string& path, const CheckpointParts& parts, const Metadata& metadata = {});

// By default the file and the list must have the same parts.
struct CheckpointOptions {
  // Loads only the parts named, such as the model for inference, and leaves the random state alone. Otherwise a part
  // that is in the file but not named is an error, because the run would go on differently without it.
  bool partial = false;
};

// Loads every part and the global random state, or throws and changes nothing. Returns the metadata that was saved.
Metadata load_checkpoint(const std::string& path, const CheckpointParts& parts, CheckpointOptions options = {});

}  // namespace weft::io
