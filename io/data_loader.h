#pragma once

#include <iterator>
#include <memory>
#include <optional>

#include "weft/core/state.h"
#include "weft/io/dataset.h"

namespace weft::io {

// By default, one sample at a time, in order, on the loop's thread.
struct DataLoaderOptions {
  int64_t batch_size = 1;
  // A new order in each epoch, which depends only on the seed and the epoch.
  bool shuffle = false;
  // Leaves out a last batch that would be smaller.
  bool drop_last = false;
  // Of the order and the samples' generators. By default, that of the last manual_seed.
  std::optional<uint64_t> seed;
  // Threads that make batches ahead. With none, the loop's own thread makes each. The batches are the same.
  int num_workers = 0;
  // How many batches each worker may be ahead.
  int prefetch_factor = 2;
  // Where batches arrive; by default, where they were made. Copies to a GPU overlap its other work.
  std::optional<Device> device;
  // Gives part number `shard`, of `shards` equal parts, of each batch of a loader with batch_size * shards. A last
  // batch that does not divide is filled up with the epoch's first samples. dist::shard() sets both.
  int shard = 0, shards = 1;
};

// The part of a DataLoader that does not depend on the number of fields.
class DataLoaderBase : public Stateful {
 public:
  DataLoaderBase(BatchSource source, const DataLoaderOptions& options);
  DataLoaderBase(DataLoaderBase&&) = default;
  DataLoaderBase& operator=(DataLoaderBase&&) = default;
  virtual ~DataLoaderBase() = default;

  // Batches per epoch.
  int64_t size() const;
  // How many epochs' loops have run to their end.
  int64_t epoch() const;
  // How many batches of this epoch have been handed out.
  int64_t batch() const;
  // Sets both, between loops.
  void seek(int64_t epoch, int64_t batch = 0);

  // The position and the seed. Saved in a loop's body, it resumes at the next batch.
  StateDict state_dict() override;
  std::function<void()> prepare_load(const StateDict& state) override;

 protected:
  struct State;

  // One loop, from the loader's position to the end of the epoch. The workers live no longer than it does.
  class Pass {
   public:
    explicit Pass(const std::shared_ptr<State>& state);

    // Empty at the end of the epoch.
    std::vector<Tensor> next();
    bool has_ended() const { return state_ == nullptr; }

   private:
    std::shared_ptr<State> state_;
  };

  std::shared_ptr<State> state_;
};

// Cuts a dataset into batches. Each loop runs to the end of an epoch, from where the last one stopped:
//
//   io::DataLoader loader(io::dataset(images, labels), {.batch_size = 128, .shuffle = true});
//   while (loader.epoch() < 10) {
//     for (auto [x, y] : loader) step(x, y);
//   }
//
// An exception from the dataset reaches the loop at the batch where it happened, and the position stays there.
template <size_t kFields>
class DataLoader final : public DataLoaderBase {
 public:
  // One tensor per field, with samples along dimension 0.
  using Batch = std::array<Tensor, kFields>;

  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    Batch operator*() const { return batch_; }
    Iterator& operator++() {
      batch_ = {};  // The next batch can then have its memory.
      std::ranges::move(pass_.next(), batch_.begin());
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return pass_.has_ended(); }

   private:
    friend DataLoader;
    explicit Iterator(Pass pass) : pass_(std::move(pass)) { ++*this; }

    Pass pass_;
    Batch batch_;
  };

  explicit DataLoader(Dataset<kFields> dataset, const DataLoaderOptions& options = {})
      : DataLoaderBase(std::move(dataset.source), options) {}

  // Starts at the loader's position. Only one loop may run at a time.
  Iterator begin() { return Iterator(Pass(state_)); }
  std::default_sentinel_t end() const { return {}; }
};

}  // namespace weft::io
