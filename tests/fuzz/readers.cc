// The file readers. They get their input as a file in the current folder.

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "targets.h"
#include "weft/io/idx.h"
#include "weft/io/npy.h"
#include "weft/io/safetensors.h"

namespace weft::fuzz {
namespace {

std::string write_file(const char* name, std::string_view bytes) {
  std::filesystem::remove(name);  // Some file systems flush a file that is truncated.
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

// Most changes to a header would only make its stated length wrong. So an input that starts with a brace is a line of
// header and then data, and gets the right length here.
std::string framed(std::string_view input, std::string_view magic, size_t length_bytes) {
  if (!input.starts_with('{')) return std::string(input);
  const uint64_t length = std::min(input.find('\n'), input.size() - 1) + 1;
  return concat(magic, std::string_view(reinterpret_cast<const char*>(&length), length_bytes), input);
}

std::string_view bytes_of(const Tensor& dense) {
  return {static_cast<const char*>(dense.data_ptr()), static_cast<size_t>(dense.numel() * itemsize(dense.dtype()))};
}

bool are_identical(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.sizes() == b.sizes() && a.strides() == b.strides() && bytes_of(a) == bytes_of(b);
}

}  // namespace

void safetensors(std::string_view input) {
  [[maybe_unused]] static const std::string shard =
      write_file("shard", framed("{\"a\":{\"dtype\":\"U8\",\"shape\":[],\"data_offsets\":[0,1]}}\nx", "", 8));
  const bool is_index = input.contains("weight_map");
  const std::string path = is_index ? write_file("input.json", input) : write_file("input", framed(input, "", 8));
  StateDict copied;
  if (!is_accepted("load_safetensors", [&] { copied = io::load_safetensors(path).tensors; })) return;
  for (const auto& [name, mapped] : io::load_safetensors(path, {.mmap = true}).tensors)
    require(are_identical(mapped, copied.at(name)), "mapping gives what copying does");
}

void npy(std::string_view input) {
  const std::string path = write_file("input", framed(input, {"\x93NUMPY\2\0", 8}, 4));
  Tensor copied;
  if (!is_accepted("load_npy", [&] { copied = io::load_npy(path); })) return;
  require(are_identical(io::load_npy(path, {.mmap = true}), copied), "mapping gives what copying does");
}

void idx(std::string_view input) {
  Tensor loaded;
  if (!is_accepted("load_idx", [&] { loaded = io::load_idx(write_file("input", input)); })) return;
  const bool is_gzipped = input.starts_with("\x1f\x8b");
  require(is_gzipped || input.substr(4 + 4 * loaded.dim()) == bytes_of(loaded), "the elements follow the header");
}

}  // namespace weft::fuzz
