#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace weft::examples {

struct Options {
  std::filesystem::path data;
  // Empty for the best one.
  std::string device;
  int epochs = 3;
  uint64_t seed = 0;
  std::optional<std::filesystem::path> checkpoint, log;
};

// Exits after --help or a wrong argument.
Options parse_options(int argc, char** argv);

}  // namespace weft::examples
