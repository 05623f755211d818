// A .npy file: a magic string, the version, the header's length, a Python dict as text, and the array's bytes.

#include "weft/io/npy.h"

#include <charconv>
#include <set>

#include "weft/core/tensor_factory.h"
#include "weft/io/tensor_bytes.h"

namespace weft::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint64_t kLengthAt = kMagic.size() + 2;
constexpr uint64_t kMostHeaderBytes = 1 << 20;
constexpr uint64_t kDataAlignment = 64;
constexpr const char* kLabel = "the array";

struct Header {
  std::string descr;
  bool fortran_order = false;
  std::vector<uint64_t> shape;
};

// Reads text such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  HeaderParser(const File& file, std::string_view text) : file_(file), rest_(text) {}

  Header parse() {
    Header header;
    std::set<std::string> keys;
    sequence("{", "}", [&] {
      const std::string key = quoted();
      expect(":");
      if (!keys.insert(key).second) file_.refuse("the header lists '", key, "' twice");
      if (key == "descr") {
        if (accept("[")) file_.refuse("the array has named fields; save each as an array of its own");
        header.descr = quoted();
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        sequence("(", ")", [&] { header.shape.push_back(size()); });
      } else {
        file_.refuse("the header has the unknown key '", key, "'");
      }
    });
    skip_spaces();
    if (!rest_.empty()) malformed("its end");
    if (keys.size() != 3) file_.refuse("the header needs 'descr', 'fortran_order' and 'shape'");
    return header;
  }

 private:
  [[noreturn]] void malformed(std::string_view expected) const {
    file_.refuse("the header is malformed: expected ", expected, " at \"", rest_.substr(0, 20), '"');
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    const bool is_next = rest_.starts_with(token);
    if (is_next) rest_.remove_prefix(token.size());
    return is_next;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(token);
  }

  template <class ReadItem>
  void sequence(std::string_view open, std::string_view close, const ReadItem& read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string quoted() {
    const size_t length = accept("'") ? rest_.find('\'') : accept("\"") ? rest_.find('"') : std::string_view::npos;
    if (length == std::string_view::npos) malformed("a string");
    std::string text(rest_.substr(0, length));
    rest_.remove_prefix(length + 1);
    return text;
  }

  uint64_t size() {
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) malformed("a size");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 marked long integers.
    return value;
  }

  const File& file_;
  std::string_view rest_;
};

// The header's text, and where the data starts.
std::pair<std::string, uint64_t> read_header(const InputFile& file) {
  if (!kMagic.starts_with(file.read(0, std::min<uint64_t>(file.size(), kMagic.size()))))
    file.refuse_format("a .npy file", "it lacks NumPy's magic string");
  const int version = static_cast<uint8_t>(file.read(kMagic.size(), 2)[0]);
  if (version < 1 || version > 3) file.refuse("the file has format version ", version, ", but Weft reads 1 to 3");
  const uint64_t length_bytes = version == 1 ? 2 : 4, start = kLengthAt + length_bytes;
  uint64_t length = 0;
  file.read(kLengthAt, length_bytes, &length);
  if (length > kMostHeaderBytes) file.refuse("the header would have ", length, " bytes, past the limit of 1 MiB");
  return {file.read(start, length), start + length};
}

const ElementType* parse_type(const File& file, const std::string& descr) {
  const std::string name = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (name.starts_with('O')) file.refuse("the array holds Python objects, as a pickle, and not numbers");
  const ElementType* type = find_element_type(&ElementType::numpy_name, name);
  if (type == nullptr) file.refuse("the array has dtype '", descr, "', which is not a type of number");
  return type;
}

std::string header_for(const Tensor& tensor) {
  const ElementType& type = element_type_of(tensor.dtype());
  std::string text =
      concat("{'descr': '", type.bytes == 1 ? '|' : '<', type.numpy_name, "', 'fortran_order': False, 'shape': (");
  for (int dim = 0; dim < tensor.dim(); ++dim) text += (dim == 0 ? "" : ", ") + std::to_string(tensor.size(dim));
  text += tensor.dim() == 1 ? ",), }" : "), }";
  text.append(-(kLengthAt + sizeof(uint16_t) + text.size() + 1) % kDataAlignment, ' ') += '\n';
  return concat(kMagic, '\1', '\0', static_cast<char>(text.size()), static_cast<char>(text.size() >> 8), text);
}

}  // namespace

Tensor load_npy(const std::string& path, LoadOptions options) {
  const InputFile file("load_npy", path);
  const auto [text, data_start] = read_header(file);
  Header header = HeaderParser(file, text).parse();
  // Fortran order is the transpose in row-major order.
  if (header.fortran_order) std::ranges::reverse(header.shape);
  const StoredTensor stored{kLabel, parse_type(file, header.descr), checked_shape(file, kLabel, header.shape),
                            data_start, header.descr.starts_with('>')};
  file.check_ends_with_data(data_start, stored.bytes());
  const Tensor tensor = read_tensors(file, {stored}, options)[0];
  Layout layout = tensor.layout();
  if (header.fortran_order) {
    std::ranges::reverse(layout.sizes);
    std::ranges::reverse(layout.strides);
  }
  return alias(tensor, layout);
}

void save_npy(const std::string& path, const Tensor& tensor) {
  check_defined("save_npy", tensor);
  AtomicFile file("save_npy", path);
  const Tensor values = tensor.dtype() == kBFloat16 ? tensor.detach().to(kFloat32) : tensor;
  file.append(header_for(values));
  write_tensor(file, values);
  file.commit();
}

}  // namespace weft::io
