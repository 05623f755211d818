#include "weft/io/safetensors.h"

#include <filesystem>

#include "weft/core/error.h"
#include "weft/io/safetensors_forms.h"

namespace weft::io {
namespace {

namespace fs = std::filesystem;

bool is_index(const std::string& path) { return path.ends_with(".json"); }

std::string model_in(const char* op, const fs::path& folder) {
  const fs::path single = folder / "model.safetensors", index = folder / "model.safetensors.index.json";
  std::error_code ignored;
  const bool is_single = exists(single, ignored);
  if (is_single == exists(index, ignored)) {
    fail(op, folder.string(), ": the folder has ", is_single ? "both" : "neither", " model.safetensors ",
         is_single ? "and" : "nor", " model.safetensors.index.json; name the file to load");
  }
  return is_single ? single : index;
}

}  // namespace

Safetensors read_safetensors(const char* op, const std::string& path, LoadOptions options) {
  std::error_code ignored;
  const std::string file = fs::is_directory(path, ignored) ? model_in(op, path) : path;
  return is_index(file) ? read_shards(op, file, options) : read_single_file(op, file, options);
}

void write_safetensors(const char* op, const std::string& path, const StateDict& tensors, const Metadata& metadata,
                       SaveOptions options) {
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) fail(op, "tensor \"", name, "\" is undefined");
    if (tensor.dtype() == kComplex128)
      fail(op, "tensor \"", name, "\" is complex128, which safetensors lacks; convert it, or use save_npy");
  }
  if (!is_index(path)) return write_single_file(op, path, tensors, metadata);
  write_shards(op, path, tensors, metadata, options.max_shard_bytes);
}

Safetensors load_safetensors(const std::string& path, LoadOptions options) {
  return read_safetensors("load_safetensors", path, options);
}

void save_safetensors(const std::string& path, const StateDict& tensors, const Metadata& metadata,
                      SaveOptions options) {
  write_safetensors("save_safetensors", path, tensors, metadata, options);
}

}  // namespace weft::io
