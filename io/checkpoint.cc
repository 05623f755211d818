// docs/io.md describes the format. Files of every earlier version must stay loadable.

#include "weft/io/checkpoint.h"

#include <cstring>
#include <set>

#include "weft/core/error.h"
#include "weft/core/generator.h"
#include "weft/io/safetensors_forms.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/rearrange.h"

namespace weft::io {
namespace {

constexpr const char* kSave = "save_checkpoint";
constexpr const char* kLoad = "load_checkpoint";

constexpr int kVersion = 1;
// Keys of the metadata. The last two are followed by a part's name and a tensor's.
constexpr const char *kReserved = "weft.", *kVersionKey = "weft.checkpoint", *kPartKey = "weft.part/",
                     *kDTypeKey = "weft.dtype/";
// A tensor. Having no '/', its name cannot be that of a part's.
constexpr const char* kRandomState = "weft.random";

void check_names(const char* op, const CheckpointParts& parts) {
  std::set<std::string> names;
  for (const CheckpointPart& part : parts) {
    if (part.name.empty() || part.name.contains('/'))
      fail(op, "a part needs a name without a '/', but got \"", part.name, '"');
    if (!names.insert(part.name).second) fail(op, "two parts are named \"", part.name, '"');
  }
}

void check_version(const std::string& path, const Metadata& metadata) {
  const auto found = metadata.find(kVersionKey);
  if (found == metadata.end())
    fail(kLoad, path, ": this is a safetensors file but not a checkpoint; read it with load_safetensors");
  if (found->second != std::to_string(kVersion)) {
    fail(kLoad, path, ": the checkpoint has format version ", found->second, ", but this release of Weft reads up to ",
         kVersion, "; use a newer release");
  }
}

// The tensors of each part, under the names that the part gave them.
std::map<std::string, StateDict> states_in(const std::string& path, const Safetensors& file) {
  std::map<std::string, StateDict> states;
  for (const auto& [key, value] : file.metadata) {
    if (key.starts_with(kPartKey)) states[key.substr(std::strlen(kPartKey))];
  }
  for (const auto& [key, tensor] : file.tensors) {
    if (key == kRandomState) continue;
    const size_t slash = key.find('/');
    const auto state = states.find(key.substr(0, slash));
    if (slash == std::string::npos || state == states.end()) fail(kLoad, path, ": tensor \"", key, "\" is in no part");
    const bool is_pairs = file.metadata.contains(kDTypeKey + key);
    if (is_pairs && (tensor.dtype() != kFloat64 || tensor.dim() == 0 || tensor.size(-1) != 2))
      fail(kLoad, path, ": tensor \"", key, "\" is marked as complex128, but does not hold pairs of float64");
    state->second[key.substr(slash + 1)] = is_pairs ? make_complex(tensor.select(-1, 0), tensor.select(-1, 1)) : tensor;
  }
  return states;
}

Generator::State random_state_in(const std::string& path, const StateDict& tensors) {
  const auto found = tensors.find(kRandomState);
  if (found == tensors.end() || found->second.dtype() != kInt64 || found->second.sizes() != Shape{2})
    fail(kLoad, path, ": the checkpoint lacks its random state");
  const std::vector<int64_t> numbers = found->second.to_vector<int64_t>();
  return {static_cast<uint64_t>(numbers[0]), static_cast<uint64_t>(numbers[1])};
}

}  // namespace

void save_checkpoint(const std::string& path, const CheckpointParts& parts, const Metadata& metadata) {
  check_names(kSave, parts);
  for (const auto& [key, value] : metadata) {
    if (key.starts_with(kReserved))
      fail(kSave, "metadata such as \"", key, "\", under \"", kReserved, "\", is Weft's own");
  }
  Safetensors file{.metadata = metadata};
  file.metadata[kVersionKey] = std::to_string(kVersion);
  const auto [seed, offset] = Generator::global().state();
  file.tensors[kRandomState] = from_span(std::array{static_cast<int64_t>(seed), static_cast<int64_t>(offset)}, {2});
  for (const CheckpointPart& part : parts) {
    // A part may have no tensors, as an optimizer before its first step.
    file.metadata[kPartKey + part.name] = "";
    for (const auto& [name, tensor] : part.object.state_dict()) {
      const std::string key = part.name + '/' + name;
      const bool is_pairs = tensor.defined() && tensor.dtype() == kComplex128;
      if (is_pairs) file.metadata[kDTypeKey + key] = "complex128";
      file.tensors[key] = is_pairs ? stack({real(tensor.detach()), imag(tensor.detach())}, -1) : tensor;
    }
  }
  write_safetensors(kSave, path, file.tensors, file.metadata, {});
}

Metadata load_checkpoint(const std::string& path, const CheckpointParts& parts, CheckpointOptions options) {
  check_names(kLoad, parts);
  Safetensors file = read_safetensors(kLoad, path, {});
  check_version(path, file.metadata);
  const Generator::State random_state = random_state_in(path, file.tensors);
  const std::map<std::string, StateDict> states = states_in(path, file);

  std::string problems;
  std::vector<std::function<void()>> loads;
  for (const CheckpointPart& part : parts) {
    try {
      if (states.contains(part.name)) {
        loads.push_back(part.object.prepare_load(states.at(part.name)));
      } else {
        problems += concat("\npart \"", part.name, "\" is not in the file");
      }
    } catch (const Error& error) {
      problems += concat("\npart \"", part.name, "\": ", error.what());
    }
  }
  for (const auto& [name, state] : states) {
    if (!options.partial && !std::ranges::contains(parts, name, &CheckpointPart::name))
      problems += concat("\npart \"", name, "\" is in the file, but was not given; {.partial = true} skips it");
  }
  if (!problems.empty()) fail(kLoad, path, ": the checkpoint does not fit, so nothing was loaded:", problems);

  for (const std::function<void()>& load : loads) load();
  if (!options.partial) Generator::global().set_state(random_state);
  std::erase_if(file.metadata, [](const auto& entry) { return entry.first.starts_with(kReserved); });
  return std::move(file.metadata);
}

}  // namespace weft::io
