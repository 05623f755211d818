#include "weft/io/idx.h"

#include <zlib.h>

#include <cstring>
#include <memory>

#include "weft/core/tensor_factory.h"
#include "weft/core/transfer.h"

namespace weft::io {
namespace {

constexpr const char* kOp = "load_idx";
constexpr uint8_t kUnsignedBytes = 8;

// Up to `count` bytes. The buffer grows with what is really there, whatever a header claims.
std::vector<uint8_t> read_up_to(gzFile file, const std::string& path, size_t count) {
  constexpr size_t kStep = 1 << 20;
  std::vector<uint8_t> bytes;
  for (size_t wanted = 0; bytes.size() == wanted && wanted < count;) {
    const size_t have = wanted;
    bytes.resize(wanted = std::min(count, have + kStep));
    const int got = gzread(file, &bytes[have], wanted - have);
    int status = Z_OK;
    const char* problem = gzerror(file, &status);  // It starts with the path.
    if (status == Z_BUF_ERROR) fail(kOp, path, ": the file is truncated");
    if (status != Z_OK) fail(kOp, problem);
    bytes.resize(have + got);
  }
  return bytes;
}

}  // namespace

Tensor load_idx(const std::string& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (file == nullptr) fail(kOp, path, ": ", std::strerror(errno));
  const auto read = [&](size_t count) {
    std::vector<uint8_t> bytes = read_up_to(file.get(), path, count);
    if (bytes.size() < count) fail(kOp, path, ": the file is truncated");
    return bytes;
  };

  const std::vector<uint8_t> magic = read(4);
  if (magic[0] != 0 || magic[1] != 0 || magic[3] > kMaxRank) fail(kOp, path, ": this is not an IDX file");
  if (magic[2] != kUnsignedBytes)
    fail(kOp, path, ": the elements have IDX type ", int{magic[2]}, ", not unsigned bytes");
  Shape sizes;
  for (int dim = 0; dim < magic[3]; ++dim) {
    int64_t size = 0;
    for (const uint8_t byte : read(4)) size = size << 8 | byte;
    sizes.push_back(size);
  }
  try {
    check_sizes("header", sizes);
  } catch (const Error& error) {
    fail(kOp, path, ": ", error.what());
  }
  const std::vector<uint8_t> elements = read(sizes.product());
  // Reading on also makes zlib verify its checksum.
  if (!read_up_to(file.get(), path, 1).empty())
    fail(kOp, path, ": the file has more data than its shape ", sizes, " needs");
  return copy_of_host(kOp, elements.data(), sizes, kUInt8);
}

}  // namespace weft::io
