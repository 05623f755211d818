#include "weft/examples/resnet/classes.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "weft/examples/file.h"

namespace weft::examples {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* kKey = "labels";

// Sorted, so that a run does not depend on the file system's order.
std::set<fs::path> visible_entries(const fs::path& folder) {
  std::set<fs::path> entries(fs::directory_iterator(folder), {});
  std::erase_if(entries, [](const fs::path& path) {
    return path.filename().string().starts_with('.') || path.filename() == "__MACOSX";
  });
  return entries;
}

void add_pictures(const fs::path& folder, std::vector<fs::path>& paths) {
  for (const fs::path& path : visible_entries(folder)) {
    std::string ending = path.extension();
    std::ranges::transform(ending, ending.begin(), [](unsigned char c) { return std::tolower(c); });
    if (fs::is_directory(path)) {
      add_pictures(path, paths);
    } else if (ending == ".jpg" || ending == ".jpeg" || ending == ".png") {
      paths.push_back(path);
    }
  }
}

std::vector<std::string> read_names(const fs::path& path) try {
  const std::string text = read_text(path);
  std::vector<std::string> names;
  if (path.extension() == ".json") {
    const Json table = Json::parse(text).at("id2label");
    while (names.size() < table.size()) names.push_back(table.at(std::to_string(names.size())));
    return names;
  }
  std::istringstream lines(text.substr(0, text.find_last_not_of(" \t\n") + 1));
  for (std::string line; std::getline(lines, line);) names.push_back(line);
  return names;
} catch (const Json::exception& error) {
  fail("resnet", path.string(), " has no table id2label: ", error.what());
}

}  // namespace

LabelledPictures find_pictures(const fs::path& root) {
  if (!fs::is_directory(root)) fail("resnet", root.string(), " is not a folder");
  LabelledPictures found;
  for (const fs::path& folder : visible_entries(root)) {
    if (!fs::is_directory(folder)) continue;
    add_pictures(folder, found.paths);
    if (found.paths.size() == found.labels.size()) fail("resnet", folder.string(), " holds no JPEG or PNG file");
    found.labels.resize(found.paths.size(), std::ssize(found.classes));
    found.classes.push_back(folder.filename());
  }
  if (found.classes.size() < 2) fail("resnet", root.string(), " must hold a folder for each of at least two classes");
  return found;
}

io::Metadata metadata_for(const std::vector<std::string>& classes) {
  return {{kKey, Json(classes).dump(-1, ' ', false, Json::error_handler_t::replace)}};
}

std::vector<std::string> class_names(const fs::path& labels, const io::Metadata& metadata, int64_t count) {
  std::vector<std::string> names;
  if (!labels.empty()) {
    names = read_names(labels);
  } else if (metadata.contains(kKey)) {
    Json::parse(metadata.at(kKey)).get_to(names);
  } else {
    while (std::ssize(names) < count) names.push_back(concat("class ", names.size()));
  }
  if (std::ssize(names) != count) fail("resnet", "there are ", names.size(), " labels for ", count, " classes");
  return names;
}

}  // namespace weft::examples
