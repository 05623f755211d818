#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace weft::kernels {

// Results that are slow to compute, kept in files that processes may share. An entry holds its whole key and a
// checksum, so a damaged or colliding one is only a miss. A folder that cannot be written is not an error, and one
// that other users can write is not used, because entries are code.
class DiskCache {
 public:
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}
  // Empty if the environment names none.
  static std::filesystem::path default_folder();

  std::optional<std::string> read(std::string_view key) const;
  void write(std::string_view key, std::string_view value) const;

 private:
  bool is_private() const;
  std::filesystem::path path_of(std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace weft::kernels
