#include "weft/core/generator.h"

#include <utility>

#include "weft/core/random_bits.h"

namespace weft {
namespace {

thread_local constinit RepeatedDraws* repeated_draws = nullptr;

}  // namespace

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
  return repeated_draws != nullptr ? repeated_draws->reserve(*this, count) : advance(count);
}

int64_t Generator::advance(int64_t count) const {
  // Hashing the seed puts the sequences of nearby seeds far apart.
  return static_cast<int64_t>(splitmix64(shared_->seed) + shared_->offset.fetch_add(count));
}

RepeatedDraws::RepeatedDraws(std::vector<int64_t>& draws)
    : draws_(draws), outer_(std::exchange(repeated_draws, this)) {}

RepeatedDraws::~RepeatedDraws() { repeated_draws = outer_; }

int64_t RepeatedDraws::reserve(const Generator& generator, int64_t count) {
  if (next_ == draws_.size())
    draws_.push_back(outer_ != nullptr ? outer_->reserve(generator, count) : generator.advance(count));
  return draws_[next_++];
}

void manual_seed(uint64_t seed) { Generator::global().set_state({.seed = seed}); }

}  // namespace weft
