#include "weft/core/generator.h"

#include "weft/core/random_bits.h"

namespace weft {

Generator::Generator(uint64_t seed) : shared_(std::make_shared<Shared>()) { shared_->seed = seed; }

const Generator& Generator::global() {
  static const auto& generator = *new Generator(0);
  return generator;
}

Generator::State Generator::state() const { return {shared_->seed, shared_->offset}; }

void Generator::set_state(State state) const {
  shared_->seed = state.seed;
  shared_->offset = state.offset;
}

int64_t Generator::reserve(int64_t count) const {
  // Hashing the seed puts the sequences of nearby seeds far apart.
  return static_cast<int64_t>(splitmix64(shared_->seed) + shared_->offset.fetch_add(count));
}

void manual_seed(uint64_t seed) { Generator::global().set_state({.seed = seed}); }

}  // namespace weft
