#pragma once

#include <format>
#include <sstream>
#include <string>

#include "weft/core/requirements.h"

namespace weft {

// The parts as operator<< prints them, joined.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

// The base of std::formatter for Weft's types, which print as operator<< has them. It takes no options, since a
// string's would mislead: {:.4} would cut the text short.
struct StreamFormatter {
  constexpr auto parse(std::format_parse_context& context) { return context.begin(); }
  auto format(const auto& value, auto& context) const { return std::format_to(context.out(), "{}", concat(value)); }
};

}  // namespace weft
