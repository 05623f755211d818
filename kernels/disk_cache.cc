#include "weft/kernels/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <format>
#include <map>
#include <random>
#include <utility>

namespace weft::kernels {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestLength = 16;
constexpr uint64_t kBlockBytes = 4096;

uint64_t hash(std::string_view text) { return std::hash<std::string_view>()(text); }
std::string digest(std::string_view text) { return std::format("{:016x}", hash(text)); }

// Whether this is the name of an entry or of a draft. The folder may hold the user's own files too.
bool is_cache_file(std::string_view name) {
  const auto is_digest = [](std::string_view text) {
    return text.size() == kDigestLength && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  };
  const size_t dot = name.find('.');
  return is_digest(name.substr(0, dot)) && (dot == std::string_view::npos || is_digest(name.substr(dot + 1)));
}

bool only_we_can_write(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// Empty unless the file can be trusted. It also marks the file as just used.
std::string contents_of(const fs::path& path, uint64_t most_bytes) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return {};
  std::string contents;
  struct stat status{};
  if (fstat(file, &status) == 0 && only_we_can_write(status) && std::cmp_less(status.st_size, most_bytes)) {
    contents.resize(status.st_size);
    if (read(file, contents.data(), contents.size()) != status.st_size) contents.clear();
    futimens(file, nullptr);
  }
  close(file);
  return contents;
}

bool create_file(const fs::path& path, std::string_view contents) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  if (file < 0) return false;
  const bool is_whole = write(file, contents.data(), contents.size()) == std::ssize(contents);
  return close(file) == 0 && is_whole;
}

}  // namespace

fs::path DiskCache::default_folder() {
  for (const auto& [variable, suffix] :
       {std::pair{"WEFT_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/weft/kernels"}, {"HOME", "/.cache/weft/kernels"}}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root != '\0') return std::string(root) + suffix;
  }
  return {};
}

bool DiskCache::is_private() const {
  struct stat status{};
  return stat(folder_.c_str(), &status) == 0 && only_we_can_write(status);
}

fs::path DiskCache::path_of(std::string_view key) const { return folder_ / digest(key); }

std::optional<std::string> DiskCache::read(std::string_view key) const {
  if (!is_private()) return std::nullopt;
  const std::string entry = contents_of(path_of(key), most_bytes_);
  if (!entry.starts_with(key) || entry.size() < key.size() + kDigestLength) return std::nullopt;
  std::string value = entry.substr(key.size() + kDigestLength);
  if (entry.substr(key.size(), kDigestLength) != digest(value)) return std::nullopt;
  return value;
}

void DiskCache::write(std::string_view key, std::string_view value) const {
  std::error_code ignored;
  fs::create_directories(folder_.parent_path(), ignored);
  mkdir(folder_.c_str(), S_IRWXU);
  if (!is_private()) return;
  // Renaming a finished file means that no reader sees half of one.
  const std::string entry = std::format("{}{}{}", key, digest(value), value);
  std::random_device random;
  const fs::path draft = std::format("{}.{:08x}{:08x}", path_of(key).string(), random(), random());
  if (create_file(draft, entry)) fs::rename(draft, path_of(key), ignored);
  fs::remove(draft, ignored);
  // Listing the folder is slow. Chance picks one write in about each 64th of the limit, with no count to share.
  if (hash(key) % (most_bytes_ / 64 + 1) < entry.size() + kBlockBytes) trim();
}

// Drafts of killed processes are never used, so in time they go too.
void DiskCache::trim() const {
  struct File {
    fs::path path;
    uint64_t bytes;
  };
  std::multimap<fs::file_time_type, File, std::greater<>> newest_first;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (!is_cache_file(entry->path().filename().string())) continue;
    const uint64_t bytes = entry->file_size(error);
    if (!error) newest_first.insert({entry->last_write_time(error), {*entry, bytes + kBlockBytes}});
  }
  // A quarter stays free for the writes until the next time.
  uint64_t total = 0;
  for (const auto& [time, file] : newest_first) {
    total += file.bytes;
    if (total > most_bytes_ / 4 * 3) fs::remove(file.path, error);
  }
}

}  // namespace weft::kernels
