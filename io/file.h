#pragma once

// The operating system's files, as the formats use them. Every failure is an Error that names the op and the path.

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "weft/core/error.h"

namespace weft::io {

class File {
 public:
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const char* op() const { return op_; }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(op_, path_, ": ", parts...);
  }

 protected:
  File(const char* op, std::string path);
  ~File();

  // Refuses with errno's cause if a system call's result is negative.
  int64_t checked(int64_t result) const;

  const char* op_;
  std::string path_;
  int descriptor_ = -1;
};

class InputFile : public File {
 public:
  InputFile(const char* op, std::string path);

  uint64_t size() const { return opened_.st_size; }

  // Threads may read at once.
  void read(uint64_t offset, uint64_t count, void* to) const;
  // It allocates nothing for bytes that the file lacks.
  std::string read(uint64_t offset, uint64_t count) const;
  // The whole file, copy-on-write.
  std::shared_ptr<std::byte> map() const;

  // Refuses unless exactly `count` bytes of data follow `offset`.
  void check_ends_with_data(uint64_t offset, uint64_t count) const;
  // Refuses if the file was written to after it was opened, because what was read may then mix two versions.
  void check_unchanged() const;
  // Refuses the file as not being in the format that is `expected`, and says what it seems to be instead.
  [[noreturn]] void refuse_format(std::string_view expected, std::string_view otherwise) const;

 private:
  struct stat opened_{};
};

class OutputFile : public File {
 public:
  // The file must not exist yet.
  OutputFile(const char* op, std::string path);

  // After a failure, the next call writes over whatever part got through.
  void append(std::string_view bytes);

 protected:
  struct Unopened {};
  OutputFile(const char* op, std::string path, Unopened /*tag*/) : File(op, std::move(path)) {}

 private:
  uint64_t size_ = 0;
};

// A file that takes the place of `path` whole, or not at all.
class AtomicFile : public OutputFile {
 public:
  AtomicFile(const char* op, std::string path);
  ~AtomicFile();

  // When it returns, the file would outlast a power cut.
  void commit();
  // Also true when commit() threw after the file took its place.
  bool is_in_place() const { return is_in_place_; }

 private:
  std::string folder_, temporary_;
  bool has_name_ = false, is_in_place_ = false;
};

}  // namespace weft::io
