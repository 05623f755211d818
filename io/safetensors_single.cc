// One safetensors file: the header's length in 8 bytes, a JSON header, and the tensors' bytes.

#include "weft/core/transfer.h"
#include "weft/io/json.h"
#include "weft/io/safetensors_forms.h"
#include "weft/io/tensor_bytes.h"

namespace weft::io {
namespace {

constexpr const char* kMetadataKey = "__metadata__";
constexpr uint64_t kLengthBytes = sizeof(uint64_t);

struct Entry {
  std::string name;
  StoredTensor stored;
};

std::string read_header(const InputFile& file) {
  constexpr const char* kExpected = "a safetensors file";
  uint64_t length = 0;
  file.read(0, kLengthBytes, &length);
  if (length > kMostJsonBytes)
    file.refuse_format(kExpected, concat("its header would have ", length, " bytes, past the limit of 100 MB"));
  // The start of a zip or gzip file can pass for a length.
  if (!could_start_object(file.read(kLengthBytes, 1))) file.refuse_format(kExpected, "its header is not a JSON object");
  return file.read(kLengthBytes, length);
}

Metadata parse_metadata(const File& file, const Json& value) {
  if (value.is_null()) return {};
  if (!value.is_object() || !std::ranges::all_of(value, &Json::is_string))
    file.refuse("the metadata must map strings to strings");
  return value;
}

// Its offset counts from the end of the header.
StoredTensor parse_tensor(const File& file, const std::string& name, const Json& value) {
  const std::string label = "tensor \"" + name + '"';
  const auto has_counts = [&](const char* key) {
    return value.contains(key) && value[key].is_array() && std::ranges::all_of(value[key], &Json::is_number_unsigned);
  };
  if (!has_counts("shape") || !has_counts("data_offsets") || value["data_offsets"].size() != 2 ||
      !value.contains("dtype") || !value["dtype"].is_string()) {
    file.refuse(label, " needs a dtype, a shape and two data_offsets, none negative");
  }
  const ElementType* type = find_element_type(&ElementType::safetensors_name, value["dtype"].get<std::string>());
  if (type == nullptr) file.refuse(label, " has dtype ", value["dtype"], ", which Weft lacks");
  const uint64_t begin = value["data_offsets"][0], end = value["data_offsets"][1];
  StoredTensor stored{label, type, checked_shape(file, label, value["shape"]), begin};
  if (end < begin || end - begin != stored.bytes()) {
    file.refuse(label, " is ", type->safetensors_name, " of shape ", stored.sizes, ", which does not fill bytes ",
                begin, " to ", end);
  }
  return stored;
}

// Puts the entries in file order, and checks that they cover the data exactly.
std::vector<StoredTensor> lay_out(const InputFile& file, std::vector<Entry>& entries, uint64_t data_start) {
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::pair(entry.stored.offset, entry.stored.bytes()); });
  std::vector<StoredTensor> placed;
  uint64_t covered = 0;
  for (const auto& [name, stored] : entries) {
    if (stored.offset != covered)
      file.refuse(stored.label, stored.offset < covered ? " overlaps another" : " follows a gap in the data");
    covered += stored.bytes();
    placed.push_back(stored);
    placed.back().offset += data_start;
  }
  file.check_ends_with_data(data_start, covered);
  return placed;
}

}  // namespace

Safetensors read_single_file(const char* op, const std::string& path, LoadOptions options) {
  const InputFile file(op, path);
  const std::string text = read_header(file);
  const Json header = parse_object(file, "the header", text);
  Safetensors contents;
  std::vector<Entry> entries;
  for (const auto& [name, value] : header.items()) {
    if (name == kMetadataKey) {
      contents.metadata = parse_metadata(file, value);
    } else {
      entries.push_back({name, parse_tensor(file, name, value)});
    }
  }
  const std::vector<Tensor> tensors = read_tensors(file, lay_out(file, entries, kLengthBytes + text.size()), options);
  for (size_t i = 0; i < entries.size(); ++i) contents.tensors[entries[i].name] = tensors[i];
  return contents;
}

void write_single_file(const char* op, const std::string& path, const StateDict& tensors, const Metadata& metadata) {
  AtomicFile file(op, path);
  if (tensors.contains(kMetadataKey)) file.refuse("the format keeps the name ", kMetadataKey, " for itself");
  // With the widest elements first and the header padded, every tensor is aligned and so can be mapped.
  std::vector<std::pair<std::string, Tensor>> ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, std::greater(), [](const auto& entry) { return itemsize(entry.second.dtype()); });

  Json header = Json::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  uint64_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    header[name] = {{"dtype", element_type_of(tensor.dtype()).safetensors_name},
                    {"shape", std::vector(tensor.sizes().begin(), tensor.sizes().end())},
                    {"data_offsets", {offset, offset + bytes_of(tensor)}}};
    offset += bytes_of(tensor);
  }
  std::string text = to_text(file, header);
  text.append(-text.size() % kLengthBytes, ' ');
  const uint64_t length = text.size();

  file.append({reinterpret_cast<const char*>(&length), kLengthBytes});
  file.append(text);
  for (const auto& [name, tensor] : ordered) write_tensor(file, tensor);
  file.commit();
}

}  // namespace weft::io
