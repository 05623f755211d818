// Several safetensors files, and a JSON index whose "weight_map" names the file of each tensor.

#include <filesystem>
#include <format>
#include <optional>

#include "weft/core/transfer.h"
#include "weft/io/json.h"
#include "weft/io/safetensors_forms.h"
#include "weft/io/tensor_bytes.h"

namespace weft::io {
namespace {

namespace fs = std::filesystem;

// The names of the tensors, by shard.
using Index = std::map<std::string, std::vector<std::string>>;

// By the name alone: in Hugging Face's cache, every shard is a symbolic link to a file outside the folder.
bool stays_in_folder(const fs::path& shard) { return shard.is_relative() && !std::ranges::contains(shard, ".."); }

Index read_index(const InputFile& file) {
  constexpr const char* kExpected = "an index of shards";
  if (file.size() > kMostJsonBytes) file.refuse_format(kExpected, "it is larger than 100 MB");
  const std::string text = file.read(0, file.size());
  if (!could_start_object(text)) file.refuse_format(kExpected, "it is not a JSON object");
  const Json json = parse_object(file, "the index", text);
  const auto shards = json.find("weight_map");
  if (shards == json.end() || !shards->is_object() || !std::ranges::all_of(*shards, &Json::is_string))
    file.refuse("this is not ", kExpected, ": it needs a \"weight_map\" from tensors' names to files");
  Index index;
  for (const auto& [name, shard] : shards->items()) {
    if (!stays_in_folder(shard.get<std::string>())) file.refuse("shard ", shard, " is outside the index's folder");
    index[shard].push_back(name);
  }
  return index;
}

// "model" for "model.safetensors.index.json".
std::string stem_of(const fs::path& index_path) {
  fs::path stem = index_path.filename();
  for (const char* extension : {".json", ".index", ".safetensors"}) {
    if (stem.extension() == extension) stem = stem.stem();
  }
  return stem;
}

// Empty if there is no such file, and null if it cannot be read.
std::optional<Index> index_at(const char* op, const fs::path& path) try {
  std::error_code ignored;
  return status(path, ignored).type() == fs::file_type::not_found ? Index() : read_index(InputFile(op, path));
} catch (const Error&) {
  return std::nullopt;
}

// While a save runs, a second index lists the old shards and the new. Wherever the save stops, it says what to delete.
fs::path journal_of(const fs::path& index_path) {
  return index_path.parent_path() / concat('.', index_path.filename().string(), ".saving");
}

void write_journal(const char* op, const fs::path& index_path, const std::vector<fs::path>& new_shards) {
  Json shards;
  for (const fs::path& earlier : {index_path, journal_of(index_path)}) {
    for (const auto& [shard, names] : index_at(op, earlier).value_or(Index())) shards[shard] = shard;
  }
  for (const fs::path& path : new_shards) shards[path.filename().string()] = path.filename().string();
  AtomicFile journal(op, journal_of(index_path));
  journal.append(to_text(journal, {{"weight_map", shards}}));
  journal.commit();
}

// Deletes the journal, and those of its shards that the index does not list.
void remove_unused_shards(const char* op, const fs::path& index_path) {
  const std::optional<Index> used = index_at(op, index_path), journal = index_at(op, journal_of(index_path));
  if (!used || !journal) return;
  std::error_code ignored;
  for (const auto& [shard, names] : *journal) {
    // One with another stem may belong to another index too.
    const bool is_own = shard.starts_with(stem_of(index_path) + "-0") && shard.ends_with(".safetensors");
    if (is_own && !used->contains(shard)) fs::remove(index_path.parent_path() / shard, ignored);
  }
  fs::remove(journal_of(index_path), ignored);
}

// Hugging Face's names. Where one is taken, all get a number more, so that no existing file is touched.
std::vector<fs::path> unused_shard_paths(const fs::path& index_path, size_t count) {
  for (int attempt = 0;; ++attempt) {
    std::vector<fs::path> paths;
    for (size_t number = 1; number <= count; ++number) {
      paths.push_back(index_path.parent_path() / std::format("{}-{:05}-of-{:05}{}.safetensors", stem_of(index_path),
                                                             number, count, attempt == 0 ? "" : concat('.', attempt)));
    }
    std::error_code ignored;
    if (std::ranges::none_of(paths, [&](const fs::path& path) { return exists(symlink_status(path, ignored)); }))
      return paths;
  }
}

std::vector<StateDict> split_into_shards(const StateDict& tensors, uint64_t max_shard_bytes) {
  std::vector<StateDict> shards;
  uint64_t filled = 0;
  for (const auto& [name, tensor] : tensors) {
    filled += bytes_of(tensor);
    if (shards.empty() || filled > max_shard_bytes) {
      shards.emplace_back();
      filled = bytes_of(tensor);
    }
    shards.back()[name] = tensor;
  }
  return shards;
}

}  // namespace

Safetensors read_shards(const char* op, const std::string& index_path, LoadOptions options) {
  const InputFile file(op, index_path);
  Safetensors all;
  for (const auto& [shard, names] : read_index(file)) {
    Safetensors part = read_single_file(op, fs::path(index_path).parent_path() / shard, options);
    for (const std::string& name : names) {
      if (!part.tensors.contains(name)) file.refuse("tensor \"", name, "\" is not in its shard, ", shard);
      all.tensors.insert(part.tensors.extract(name));
    }
    all.metadata.merge(part.metadata);
  }
  return all;
}

// Replacing the index is the one step that switches from the old shards to the new.
void write_shards(const char* op, const std::string& index_path, const StateDict& tensors, const Metadata& metadata,
                  int64_t max_shard_bytes) {
  if (max_shard_bytes <= 0) fail(op, "max_shard_bytes must be positive, but is ", max_shard_bytes);
  if (tensors.empty()) fail(op, index_path, ": an index needs at least one tensor");
  const std::vector<StateDict> shards = split_into_shards(tensors, max_shard_bytes);
  remove_unused_shards(op, index_path);
  const std::vector<fs::path> paths = unused_shard_paths(index_path, shards.size());

  Json weight_map;
  uint64_t total_size = 0;
  for (size_t i = 0; i < shards.size(); ++i) {
    for (const auto& [name, tensor] : shards[i]) {
      weight_map[name] = paths[i].filename().string();
      total_size += bytes_of(tensor);
    }
  }
  // This refuses a bad path early. A file kept open while the shards are written could grow old, and look abandoned.
  const std::string text =
      to_text(AtomicFile(op, index_path), {{"metadata", {{"total_size", total_size}}}, {"weight_map", weight_map}}, 2);
  write_journal(op, index_path, paths);
  std::optional<AtomicFile> index;
  try {
    for (size_t i = 0; i < shards.size(); ++i) write_single_file(op, paths[i], shards[i], metadata);
    index.emplace(op, index_path).append(text + '\n');
    index->commit();
  } catch (...) {
    if (!index || !index->is_in_place()) remove_unused_shards(op, index_path);
    throw;
  }
  remove_unused_shards(op, index_path);
}

}  // namespace weft::io
