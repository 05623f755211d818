#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace weft {

// A position in a seeded sequence of random numbers. Number i is a hash of the seed and i (SplitMix64), so element
// k of a random tensor is number offset + k, whatever the device, the layout or the count of threads.
// Copies of a Generator share the position.
class Generator {
 public:
  // `offset` counts the numbers that have been drawn.
  struct State {
    uint64_t seed = 0;
    uint64_t offset = 0;

    friend bool operator==(const State&, const State&) = default;
  };

  // A sequence of its own, from its start.
  explicit Generator(uint64_t seed);
  // The one that random ops use unless they are given another. Its seed starts as 0.
  static const Generator& global();

  // Putting a state back repeats the draws that followed it.
  State state() const;
  void set_state(State state) const;

  // Reserves `count` numbers, and returns the counter of the first for random_bits().
  int64_t reserve(int64_t count) const;

 private:
  friend class RepeatedDraws;

  int64_t advance(int64_t count) const;

  struct Shared {
    std::atomic<uint64_t> seed, offset;
  };

  std::shared_ptr<Shared> shared_;
};

// Lets a stretch of this thread's code draw the same numbers each time that it runs. Its first run adds to `draws`,
// and later ones read them back and leave every generator where it is.
class RepeatedDraws {
 public:
  explicit RepeatedDraws(std::vector<int64_t>& draws);
  ~RepeatedDraws();
  RepeatedDraws(const RepeatedDraws&) = delete;
  RepeatedDraws& operator=(const RepeatedDraws&) = delete;

 private:
  friend class Generator;

  int64_t reserve(const Generator& generator, int64_t count);

  std::vector<int64_t>& draws_;
  size_t next_ = 0;
  RepeatedDraws* outer_;
};

// Restarts the global generator.
void manual_seed(uint64_t seed);

}  // namespace weft
