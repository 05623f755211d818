#pragma once

// JSON in files, with errors that name the file.

#include <nlohmann/json.hpp>
#include <string>

#include "weft/io/file.h"

namespace weft::io {

using Json = nlohmann::json;

// The limit that safetensors sets for a header.
inline constexpr uint64_t kMostJsonBytes = 100'000'000;

// Whether nothing but spaces and a byte order mark comes before a brace or the end.
bool could_start_object(std::string_view text);

// Parses an object in which no key repeats. `label` is how errors refer to the text.
Json parse_object(const File& file, const char* label, const std::string& text);

// On one line, unless `indent` is given.
std::string to_text(const File& file, const Json& value, int indent = -1);

}  // namespace weft::io
