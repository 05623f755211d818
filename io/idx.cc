// An IDX file: two zero bytes, the element type, the rank, a big-endian 4-byte size per dimension, and the elements.

#include "weft/io/idx.h"

#include <zlib.h>

#include "weft/core/transfer.h"
#include "weft/io/tensor_bytes.h"

namespace weft::io {
namespace {

constexpr uint8_t kUnsignedBytes = 8;

// A file read from its start, and decompressed if it is gzipped.
class GzipFile : public InputFile {
 public:
  GzipFile(const char* op, std::string path) : InputFile(op, std::move(path)), stream_(gzdopen(descriptor_, "rb")) {
    if (stream_ == nullptr) throw std::bad_alloc();
  }
  ~GzipFile() {
    gzclose(stream_);
    descriptor_ = -1;  // zlib has closed it.
  }

  bool is_compressed() { return gzdirect(stream_) == 0; }

  // The buffer grows with what is really there, whatever a header claims.
  std::vector<uint8_t> next_up_to(size_t count) {
    constexpr size_t kStep = 1 << 20;
    std::vector<uint8_t> bytes;
    for (size_t wanted = 0; bytes.size() == wanted && wanted < count;) {
      const size_t have = wanted;
      bytes.resize(wanted = std::min(count, have + kStep));
      const int got = gzread(stream_, &bytes[have], wanted - have);
      int status = Z_OK;
      gzerror(stream_, &status);
      if (status == Z_BUF_ERROR) refuse("the file is truncated");
      if (status == Z_DATA_ERROR) refuse("the compressed data is damaged");
      bytes.resize(have + checked(got));
    }
    return bytes;
  }

  std::vector<uint8_t> next(size_t count) {
    std::vector<uint8_t> bytes = next_up_to(count);
    if (bytes.size() < count) refuse("the file is truncated");
    return bytes;
  }

 private:
  gzFile stream_;
};

}  // namespace

Tensor load_idx(const std::string& path) {
  GzipFile file("load_idx", path);
  const std::vector<uint8_t> magic = file.next(4);
  if (magic[0] != 0 || magic[1] != 0) {
    if (file.is_compressed()) file.refuse("what this decompresses to is not an IDX file");
    file.refuse_format("an IDX file", "it does not start with two zero bytes");
  }
  if (magic[2] != kUnsignedBytes) file.refuse("the elements have IDX type ", int{magic[2]}, ", not unsigned bytes");
  std::vector<uint64_t> sizes(magic[3]);
  for (uint64_t& size : sizes) {
    for (const uint8_t byte : file.next(4)) size = size << 8 | byte;
  }
  const Shape shape = checked_shape(file, "the array", sizes);
  const std::vector<uint8_t> elements = file.next(shape.product());
  // Reading on also makes zlib verify its checksum.
  if (!file.next_up_to(1).empty()) file.refuse("the file has more data than its shape ", shape, " needs");
  return copy_of_host(file.op(), elements.data(), shape, kUInt8);
}

}  // namespace weft::io
