#include "weft/kernels/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <format>
#include <fstream>
#include <random>
#include <sstream>

namespace weft::kernels {
namespace {

constexpr size_t kDigestLength = 16;

std::string digest(std::string_view text) { return std::format("{:016x}", std::hash<std::string_view>()(text)); }

}  // namespace

std::filesystem::path DiskCache::default_folder() {
  for (const auto& [variable, suffix] :
       {std::pair{"WEFT_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/weft/kernels"}, {"HOME", "/.cache/weft/kernels"}}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root != '\0') return std::string(root) + suffix;
  }
  return {};
}

bool DiskCache::is_private() const {
  struct stat status{};
  return stat(folder_.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::filesystem::path DiskCache::path_of(std::string_view key) const { return folder_ / digest(key); }

std::optional<std::string> DiskCache::read(std::string_view key) const {
  if (!is_private()) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(path_of(key), std::ios::binary).rdbuf();
  const std::string_view entry = contents.view();
  if (!entry.starts_with(key) || entry.size() < key.size() + kDigestLength) return std::nullopt;
  const std::string_view value = entry.substr(key.size() + kDigestLength);
  if (entry.substr(key.size(), kDigestLength) != digest(value)) return std::nullopt;
  return std::string(value);
}

void DiskCache::write(std::string_view key, std::string_view value) const {
  std::error_code ignored;
  std::filesystem::create_directories(folder_.parent_path(), ignored);
  mkdir(folder_.c_str(), S_IRWXU);
  if (!is_private()) return;
  // Renaming a finished file means that no reader sees half of one.
  const std::filesystem::path draft = std::format("{}.{:x}", path_of(key).string(), std::random_device()());
  std::ofstream file(draft, std::ios::binary);
  file << key << digest(value) << value;
  file.close();
  if (file) std::filesystem::rename(draft, path_of(key), ignored);
  std::filesystem::remove(draft, ignored);
}

}  // namespace weft::kernels
