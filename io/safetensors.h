#pragma once

// A path that ends in ".json", such as Hugging Face's "model.safetensors.index.json", is an index of shards.

#include <cstdint>
#include <map>
#include <string>

#include "weft/core/state.h"
#include "weft/io/load_options.h"

namespace weft::io {

// UTF-8 text stored beside the tensors.
using Metadata = std::map<std::string, std::string>;

// The contents of a file, or of all its shards.
struct Safetensors {
  // On the CPU.
  StateDict tensors;
  Metadata metadata;
};

// Reads a file, an index and its shards, or a folder that holds a model.safetensors in either form. Types that Weft
// lacks are widened without loss, such as I8 to int32 and F8_E4M3 to bfloat16.
Safetensors load_safetensors(const std::string& path, LoadOptions options = {});

// They matter only for an index.
struct SaveOptions {
  // For an index. A larger tensor gets a shard of its own.
  int64_t max_shard_bytes = 5'000'000'000;
};

// Writes the values of any views on any devices, in any dtype but complex128. After an error, a kill or a power cut,
// `path` has either all that it had before or all of this.
void save_safetensors(const std::string& path, const StateDict& tensors, const Metadata& metadata = {},
                      SaveOptions options = {});

}  // namespace weft::io
