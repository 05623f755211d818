#pragma once

// Data loading and checkpoints for a world. Every rank makes each of these calls.

#include <optional>
#include <string>

#include "weft/dist/world.h"
#include "weft/io/checkpoint.h"
#include "weft/io/data_loader.h"

namespace weft::dist {

// The options of a loader that gives this rank its own part of the data, in as many batches as every other rank's.
// batch_size is each rank's. The seed becomes rank 0's, so that all agree on the order.
io::DataLoaderOptions shard(const World& world, io::DataLoaderOptions options);

// io::save_checkpoint of rank 0's parts and every rank's random state. It saves nothing unless all ranks are alive and
// well, and returns once the file is written.
void save_checkpoint(const World& world, const std::string& path, const io::CheckpointParts& parts,
                     io::Metadata metadata = {});

// io::load_checkpoint, if the file exists; otherwise it returns nothing. All ranks must see the file, or none. With
// another number of ranks than saved it, all get rank 0's random state.
std::optional<io::Metadata> resume(const World& world, const std::string& path, const io::CheckpointParts& parts);

}  // namespace weft::dist
