#pragma once

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <filesystem>

namespace weft::tools {

// For a file that is written after long work, so that a wrong path is refused before it.
inline std::string check_output(const std::string& path) {
  if (path.empty()) return "the path is empty";
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  if (std::filesystem::is_directory(path)) return path + " is a folder";
  return std::filesystem::is_directory(folder) && access(folder.c_str(), W_OK) == 0
             ? ""
             : "cannot write in " + folder.string();
}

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
