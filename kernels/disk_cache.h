#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace weft::kernels {

// Results that are slow to compute, kept in files that one user's processes may share. An entry holds its whole key
// and a checksum, so a damaged or colliding one is only a miss. A folder that cannot be written is not an error.
// Entries are code, so a file or folder that another user could have written is not used.
class DiskCache {
 public:
  // Entries that were used longest ago are deleted to stay within about `most_bytes`.
  explicit DiskCache(std::filesystem::path folder, uint64_t most_bytes = 1 << 30)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}
  // Empty if the environment names none.
  static std::filesystem::path default_folder();

  std::optional<std::string> read(std::string_view key) const;
  void write(std::string_view key, std::string_view value) const;

 private:
  bool is_private() const;
  std::filesystem::path path_of(std::string_view key) const;
  void trim() const;

  std::filesystem::path folder_;
  uint64_t most_bytes_;
};

}  // namespace weft::kernels
