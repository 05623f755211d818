#pragma once

// The two forms of safetensors, for the functions that build on them. Errors name `op`.

#include "weft/io/safetensors.h"

namespace weft::io {

Safetensors read_single_file(const char* op, const std::string& path, LoadOptions options);
void write_single_file(const char* op, const std::string& path, const StateDict& tensors, const Metadata& metadata);

Safetensors read_shards(const char* op, const std::string& index_path, LoadOptions options);
void write_shards(const char* op, const std::string& index_path, const StateDict& tensors, const Metadata& metadata,
                  int64_t max_shard_bytes);

// Whichever form the path names.
Safetensors read_safetensors(const char* op, const std::string& path, LoadOptions options);
void write_safetensors(const char* op, const std::string& path, const StateDict& tensors, const Metadata& metadata,
                       SaveOptions options);

}  // namespace weft::io
