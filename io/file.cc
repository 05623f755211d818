#include "weft/io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

namespace weft::io {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;
constexpr std::string_view kTemporaryPrefix = ".weft-", kTemporarySuffix = ".tmp";

// What people most often have in place of the file that they meant. Empty if it is none of those.
std::string_view recognize(std::string_view start) {
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6"))
    return "a zip archive, such as torch.save and numpy.savez (.npz) write";
  if (start.starts_with("\x93NUMPY")) return "a NumPy file, which load_npy reads";
  if (start.starts_with("version https://git-lfs")) return "a Git LFS pointer, which `git lfs pull` would replace";
  if (start.starts_with("GGUF")) return "a GGUF file";
  if (start.starts_with("\x89HDF")) return "an HDF5 file";
  if (start.substr(std::min<size_t>(4, start.size())).starts_with(std::string_view("\0\0\0\0{\"", 6)))
    return "a safetensors file, which load_safetensors reads";
  if (start.starts_with("\x1f\x8b")) return "gzip-compressed data";
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) return "a Python pickle";
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n\xef\xbb\xbf"), start.size()));
  if (start.starts_with('<')) return "an HTML or XML page, such as a failed download leaves";
  return {};
}

// Deletes the temporary files of killed saves. Age tells them from those of running saves, as locks would not on every
// network file system. The limit on names keeps a save into a huge folder quick.
void remove_abandoned_files(const fs::path& folder) {
  constexpr int kMostNames = 1000;
  const fs::file_time_type long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code error;
  fs::directory_iterator entry(folder, error);
  for (int seen = 0; seen < kMostNames && entry != fs::directory_iterator(); ++seen, entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kTemporaryPrefix) || !name.ends_with(kTemporarySuffix)) continue;
    if (entry->last_write_time(error) < long_ago && !error) fs::remove(*entry, error);
  }
}

}  // namespace

File::File(const char* op, std::string path) : op_(op), path_(std::move(path)) {
  if (path_.empty()) fail(op, "the path is empty");
  if (path_.contains('\0')) fail(op, "the path has a zero byte");
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

int64_t File::checked(int64_t result) const {
  if (result < 0) refuse(std::generic_category().message(errno));
  return result;
}

InputFile::InputFile(const char* op, std::string path) : File(op, std::move(path)) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  descriptor_ = checked(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  checked(fstat(descriptor_, &opened_));
  if (!S_ISREG(opened_.st_mode)) refuse(S_ISDIR(opened_.st_mode) ? "this is a folder" : "this is not a regular file");
}

void InputFile::read(uint64_t offset, uint64_t count, void* to) const {
  for (uint64_t done = 0; done < count;) {
    const int64_t got =
        checked(TEMP_FAILURE_RETRY(pread(descriptor_, static_cast<char*>(to) + done, count - done, offset + done)));
    if (got == 0) refuse("the file is truncated");
    done += got;
  }
}

std::string InputFile::read(uint64_t offset, uint64_t count) const {
  if (offset + count > size()) refuse("the file is truncated: it has ", size(), " bytes, and ends within its header");
  std::string bytes(count, '\0');
  read(offset, count, bytes.data());
  return bytes;
}

std::shared_ptr<std::byte> InputFile::map() const {
  // MAP_NORESERVE lets a file be larger than the machine's memory.
  void* start = mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor_, 0);
  checked(start == MAP_FAILED ? -1 : 0);
  return {static_cast<std::byte*>(start), [bytes = size()](std::byte* mapped) { munmap(mapped, bytes); }};
}

void InputFile::check_ends_with_data(uint64_t offset, uint64_t count) const {
  const uint64_t rest = size() - offset;
  if (count > rest) refuse("the file is truncated: its tensors need ", count, " bytes, but it has ", rest);
  if (count < rest) refuse("the file has ", rest - count, " bytes after its last tensor");
}

void InputFile::check_unchanged() const {
  struct stat now{};
  checked(fstat(descriptor_, &now));
  if (now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
    refuse("the file changed while it was being read");
  }
}

void InputFile::refuse_format(std::string_view expected, std::string_view otherwise) const {
  const std::string_view kind = recognize(read(0, std::min<uint64_t>(size(), 64)));
  if (kind.empty()) refuse("this is not ", expected, ": ", otherwise);
  refuse("this is not ", expected, ", but ", kind);
}

OutputFile::OutputFile(const char* op, std::string path) : File(op, std::move(path)) {
  descriptor_ = checked(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, kNewFileMode));
}

void OutputFile::append(std::string_view bytes) {
  for (size_t done = 0; done < bytes.size();)
    done += checked(TEMP_FAILURE_RETRY(pwrite(descriptor_, &bytes[done], bytes.size() - done, size_ + done)));
  size_ += bytes.size();
}

AtomicFile::AtomicFile(const char* op, std::string path)
    : OutputFile(op, std::move(path), Unopened()), folder_(fs::path(path_).parent_path() / ".") {
  struct stat previous{};
  const bool replaces = stat(path_.c_str(), &previous) == 0;
  if (replaces && !S_ISREG(previous.st_mode)) refuse("this exists, and is not a regular file");
  remove_abandoned_files(folder_);
  std::random_device random;
  temporary_ = concat(folder_, '/', kTemporaryPrefix, std::hex, random(), random(), kTemporarySuffix);

  // A file without a name leaves nothing behind if the process is killed. Some file systems, such as NFS, have none.
  const mode_t mode = replaces ? previous.st_mode & ACCESSPERMS : kNewFileMode;
  if (access("/proc/self/fd", X_OK) == 0) descriptor_ = open(folder_.c_str(), O_WRONLY | O_CLOEXEC | O_TMPFILE, mode);
  has_name_ = descriptor_ < 0;
  if (has_name_) descriptor_ = checked(open(temporary_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode));
  // This undoes the umask. It may fail harmlessly where the file system has no permissions.
  if (replaces) fchmod(descriptor_, mode);
}

AtomicFile::~AtomicFile() {
  if (has_name_ && !is_in_place_) unlink(temporary_.c_str());
}

void AtomicFile::commit() {
  checked(fsync(descriptor_));
  if (!has_name_) {
    const std::string unnamed = "/proc/self/fd/" + std::to_string(descriptor_);
    checked(linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW));
    has_name_ = true;
  }
  checked(rename(temporary_.c_str(), path_.c_str()));
  is_in_place_ = true;

  // The new name is part of the folder's data. EINVAL means that this file system has no such step.
  const int folder = checked(open(folder_.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY));
  close(std::exchange(descriptor_, folder));
  if (fsync(folder) != 0 && errno != EINVAL) checked(-1);
}

}  // namespace weft::io
