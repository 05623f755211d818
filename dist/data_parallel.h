#pragma once

#include <memory>
#include <vector>

#include "weft/dist/world.h"
#include "weft/nn/module.h"

namespace weft::dist {

// Give every rank the same.
struct DataParallelOptions {
  // Gradients travel in buckets of about this size. Smaller ones start sooner, and larger ones use the links better.
  int64_t bucket_bytes = 25 << 20;
};

// Keeps a model the same on every rank. It starts from rank 0's parameters and buffers, and while this object lives,
// backward() leaves in each grad() the mean over the ranks:
//
//   const dist::DataParallel parallel(model, world);
//   nn::cross_entropy(model(x), y).backward();
//
// Every rank must run as many backward passes that reach the model. A parameter that a rank's pass misses counts as
// having a zero gradient there, and gets no gradient only if all ranks miss it.
class DataParallel {
  class Sink;

 public:
  // Every rank makes one, for the same model on world.device().
  DataParallel(nn::Module& model, const World& world, const DataParallelOptions& options = {});

  // See no_sync().
  class [[nodiscard]] NoSync {
   public:
    ~NoSync();
    NoSync(const NoSync&) = delete;
    NoSync& operator=(const NoSync&) = delete;

   private:
    friend DataParallel;
    NoSync(std::shared_ptr<Sink> sink, bool pauses);

    std::shared_ptr<Sink> sink_;
    bool was_paused_;
  };

  // While the result lives, and if `pauses`, gradients only add up on this rank. The next pass after that averages
  // all that has added up.
  NoSync no_sync(bool pauses = true) const { return {sink_, pauses}; }

  // The bytes of each bucket, in the order in which they are sent.
  std::vector<int64_t> bucket_sizes() const;

 private:
  std::shared_ptr<Sink> sink_;
};

}  // namespace weft::dist
