#include "weft/io/safetensors.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "weft/core/tensor_factory.h"

namespace weft::io {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kMostHeaderBytes = 100'000'000;

struct Entry {
  std::string name;
  DType dtype;
  Shape sizes;
  uint64_t begin, end;
};

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path) {
    std::error_code error;
    unread_ = std::filesystem::file_size(path, error);
    if (error) refuse(error.message());
    file_.open(path, std::ios::binary);
    if (!file_) refuse(std::strerror(errno));
  }

  Safetensors read() {
    Safetensors contents;
    std::vector<Entry> entries;
    const Json header = read_header();
    for (const auto& [name, value] : header.items()) {
      if (name != "__metadata__") {
        entries.push_back(parse_entry(name, value));
      } else if (!value.is_null()) {
        if (!value.is_object() || !std::ranges::all_of(value, &Json::is_string))
          refuse("the metadata must map strings to strings");
        value.get_to(contents.metadata);
      }
    }
    check_coverage(entries);
    for (const Entry& entry : entries) {
      // Any byte but 0 is true, while a bool in memory must be 0 or 1.
      const Tensor raw = allocate("load_safetensors", entry.sizes, entry.dtype == kBool ? kUInt8 : entry.dtype, kCpu);
      read_bytes(raw.data_ptr(), entry.end - entry.begin);
      contents.tensors[entry.name] = raw.to(entry.dtype);
    }
    return contents;
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail("load_safetensors", path_, ": ", parts...);
  }

  void read_bytes(void* to, uint64_t count) {
    if (!file_.read(static_cast<char*>(to), static_cast<std::streamsize>(count))) refuse("the file is truncated");
    unread_ -= count;
  }

  Json read_header() {
    std::array<char, sizeof(uint64_t)> start{};
    read_bytes(start.data(), start.size());
    const std::string_view text(start.data(), start.size());
    if (text.starts_with("PK\3\4")) refuse("this is a zip archive, such as torch.save writes, not a safetensors file");
    if (text == "version ") refuse("this is a Git LFS pointer, not the file that it points to");
    const auto length = std::bit_cast<uint64_t>(start);
    if (length > kMostHeaderBytes)
      refuse("this is not a safetensors file: its header would have ", length, " bytes, past the limit of 100 MB");
    if (length > unread_) refuse("the file is truncated within its header of ", length, " bytes");
    std::string header(length, '\0');
    read_bytes(header.data(), length);

    std::set<std::string> names;
    const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
      if (depth > 3) refuse("the header is nested too deeply");
      if (depth == 1 && event == Json::parse_event_t::key && !names.insert(value).second)
        refuse("the header lists ", value, " twice");
      return depth == 0;
    };
    try {
      // The checking pass keeps nothing, because it would take quadratic time in what it kept.
      std::ignore = Json::parse(header, check);
      Json parsed = Json::parse(header);
      if (!parsed.is_object()) refuse("the header is not a JSON object");
      return parsed;
    } catch (const Json::exception& error) {
      refuse("the header is not valid JSON: ", std::string_view(error.what()).substr(0, 200));
    }
  }

  Entry parse_entry(const std::string& name, const Json& value) const {
    static const std::map<std::string, DType> kDTypes = {{"BOOL", kBool},   {"U8", kUInt8},    {"I32", kInt32},
                                                         {"I64", kInt64},   {"F16", kFloat16}, {"BF16", kBFloat16},
                                                         {"F32", kFloat32}, {"F64", kFloat64}, {"C64", kComplex64}};
    const auto has_counts = [&](const char* key) {
      return value.contains(key) && value[key].is_array() && std::ranges::all_of(value[key], &Json::is_number_unsigned);
    };
    if (!has_counts("shape") || !has_counts("data_offsets") || value["data_offsets"].size() != 2 ||
        !value.contains("dtype") || !value["dtype"].is_string()) {
      refuse("tensor \"", name, "\" needs a dtype, a shape and two data_offsets, none negative");
    }
    const auto dtype = kDTypes.find(value["dtype"]);
    if (dtype == kDTypes.end()) refuse("tensor \"", name, "\" has dtype ", value["dtype"], ", which Weft lacks");
    Entry entry{name, dtype->second, {}, value["data_offsets"][0], value["data_offsets"][1]};
    try {
      for (const uint64_t size : value["shape"])
        entry.sizes.push_back(static_cast<int64_t>(std::min<uint64_t>(size, kMaxElements + 1)));
      check_sizes("shape", entry.sizes);
    } catch (const Error& error) {
      refuse("tensor \"", name, "\": ", error.what());
    }
    if (entry.end < entry.begin ||
        entry.end - entry.begin != static_cast<uint64_t>(entry.sizes.product() * itemsize(entry.dtype))) {
      refuse("tensor \"", name, "\" is ", entry.dtype, " of shape ", entry.sizes, ", which does not fill bytes ",
             entry.begin, " to ", entry.end);
    }
    return entry;
  }

  // Puts the entries in file order.
  void check_coverage(std::vector<Entry>& entries) const {
    std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
    uint64_t covered = 0;
    for (const Entry& entry : entries) {
      if (entry.begin != covered)
        refuse("tensor \"", entry.name, entry.begin < covered ? "\" overlaps another" : "\" follows a gap in the data");
      covered = entry.end;
    }
    if (covered > unread_) refuse("the file is truncated: its tensors need ", covered, " bytes, but it has ", unread_);
    if (covered < unread_) refuse("the file has ", unread_ - covered, " bytes after its last tensor");
  }

  const std::string& path_;
  std::ifstream file_;
  uint64_t unread_ = 0;
};

}  // namespace

Safetensors load_safetensors(const std::string& path) { return Reader(path).read(); }

}  // namespace weft::io
