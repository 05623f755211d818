#include "weft/io/json.h"

#include <set>
#include <vector>

namespace weft::io {
namespace {

constexpr int kMostDepth = 32;

// The library's messages can quote a whole string of the file.
std::string_view summary(const Json::exception& error) { return std::string_view(error.what()).substr(0, 200); }

}  // namespace

bool could_start_object(std::string_view text) {
  return text.find_first_not_of(" \t\r\n\xef\xbb\xbf") == text.find('{');
}

Json parse_object(const File& file, const char* label, const std::string& text) {
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kMostDepth) file.refuse(label, " is nested too deeply");
    if (event == Json::parse_event_t::object_start) {
      keys.resize(depth);
      keys.emplace_back();
    }
    if (event == Json::parse_event_t::key && !keys[depth - 1].insert(value).second)
      file.refuse(label, " lists ", value, " twice");
    return depth == 0;
  };
  try {
    // The checking pass keeps nothing, because it would take quadratic time in what it kept.
    std::ignore = Json::parse(text, check);
    Json parsed = Json::parse(text);
    if (!parsed.is_object()) file.refuse(label, " is not a JSON object");
    return parsed;
  } catch (const Json::exception& error) {
    file.refuse(label, " is not valid JSON: ", summary(error));
  }
}

std::string to_text(const File& file, const Json& value, int indent) {
  try {
    std::string text = value.dump(indent);
    if (text.size() >= kMostJsonBytes) file.refuse("the names and metadata take more than the limit of 100 MB");
    return text;
  } catch (const Json::exception& error) {
    file.refuse("names and metadata must be UTF-8: ", summary(error));
  }
}

}  // namespace weft::io
