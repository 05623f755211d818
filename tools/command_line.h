#pragma once

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <filesystem>

namespace weft::tools {

// Exits after --help or a wrong argument. Under `bazel run`, it also goes back to the folder that the user was in,
// so that relative paths mean what they typed.
inline void parse_command_line(CLI::App& app, int argc, char** argv) {
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) std::filesystem::current_path(folder);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));
  }
}

}  // namespace weft::tools
