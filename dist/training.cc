#include "weft/dist/training.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iterator>
#include <sstream>

#include "weft/core/error.h"
#include "weft/core/generator.h"
#include "weft/ops/creation.h"

namespace weft::dist {
namespace {

// In the metadata, so that io::load_checkpoint can read the file too: a seed and an offset for each rank.
constexpr const char* kRandomStates = "dist.random_states";

std::vector<int64_t> of_all_ranks(const World& world, uint64_t number) {
  return world.all_gather(full({}, static_cast<int64_t>(number), {kInt64, world.device()})).to_vector<int64_t>();
}

// If `work` throws on one rank, all throw. Otherwise the others would go on alone, or wait until the timeout.
void fail_together(const World& world, const char* op, const std::string& path, const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    of_all_ranks(world, 1);
    throw;
  }
  const std::vector<int64_t> failures = of_all_ranks(world, 0);
  if (const auto first = std::ranges::find(failures, 1); first != failures.end())
    fail(op, path, ": failed on rank ", first - failures.begin());
}

}  // namespace

io::DataLoaderOptions shard(const World& world, io::DataLoaderOptions options) {
  options.shard = world.rank();
  options.shards = world.size();
  options.seed = of_all_ranks(world, options.seed.value_or(Generator::global().state().seed))[0];
  return options;
}

void save_checkpoint(const World& world, const std::string& path, const io::CheckpointParts& parts,
                     io::Metadata metadata) {
  if (metadata.contains(kRandomStates)) fail("save_checkpoint", "the metadata \"", kRandomStates, "\" is Weft's own");
  const auto [seed, offset] = Generator::global().state();
  const std::vector<int64_t> seeds = of_all_ranks(world, seed), offsets = of_all_ranks(world, offset);
  for (int rank = 0; rank < world.size(); ++rank)
    metadata[kRandomStates] += concat(std::to_string(seeds[rank]), ' ', std::to_string(offsets[rank]), ' ');
  world.barrier();
  fail_together(world, "save_checkpoint", path, [&] {
    if (world.rank() == 0) io::save_checkpoint(path, parts, metadata);
  });
}

std::optional<io::Metadata> resume(const World& world, const std::string& path, const io::CheckpointParts& parts) {
  std::error_code unreadable;
  const bool is_missing = !std::filesystem::exists(path, unreadable) && !unreadable;
  const auto missing = std::ranges::count(of_all_ranks(world, is_missing ? 1 : 0), 1);
  if (missing == world.size()) return std::nullopt;
  if (missing > 0) fail("resume", path, ": ", missing, " of ", world.size(), " ranks cannot see the file");

  io::Metadata metadata;
  fail_together(world, "resume", path, [&] { metadata = io::load_checkpoint(path, parts); });
  std::istringstream text(metadata[kRandomStates]);
  metadata.erase(kRandomStates);
  const std::vector<uint64_t> numbers(std::istream_iterator<int64_t>(text), {});
  if (std::ssize(numbers) == 2 * world.size())
    Generator::global().set_state({numbers[2 * world.rank()], numbers[2 * world.rank() + 1]});
  return metadata;
}

}  // namespace weft::dist
