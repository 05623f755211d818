#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace weft {

// A position in a seeded sequence of random numbers. Number i is a hash of the seed and i (SplitMix64), so element
// k of a random tensor is number offset + k, whatever the device, the layout or the count of threads.
// Copies of a Generator share the position.
class Generator {
 public:
  struct State {
    uint64_t seed = 0;
    uint64_t offset = 0;

    friend bool operator==(const State&, const State&) = default;
  };

  explicit Generator(uint64_t seed);
  // The one that random ops use unless they are given another. Its seed starts as 0.
  static const Generator& global();

  State state() const;
  void set_state(State state) const;

  // Reserves `count` numbers, and returns the counter of the first for random_bits().
  int64_t reserve(int64_t count) const;

 private:
  struct Shared {
    std::atomic<uint64_t> seed, offset;
  };

  std::shared_ptr<Shared> shared_;
};

// Restarts the global generator.
void manual_seed(uint64_t seed);

}  // namespace weft
