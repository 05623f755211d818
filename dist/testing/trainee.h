#pragma once

#include <functional>
#include <optional>

#include "weft/dist/testing/ranks.h"

namespace weft::testing {

// A small network in float64, so that only a real difference between two runs shows. Its weights depend on the seed.
class Trainee final : public nn::Module {
 public:
  Trainee(uint64_t seed, Device device);

  void list(nn::Members& members) override;
  // The mean over the batch.
  Tensor loss(const Tensor& x, const Tensor& y, bool takes_detour = true);

  nn::Linear first, detour, last;
};

// With momentum and weight decay, which tell a missing gradient from a zero one.
optim::SGD optimizer_for(Trainee& model);

// Always the same 48 samples.
io::Dataset<2> samples(Device device);

void expect_same_weights(Trainee& model, Trainee& expected);

// The function itself, or compiled.
std::function<void(const Tensor&, const Tensor&)> step_of(std::function<void(const Tensor&, const Tensor&)> body,
                                                          bool is_compiled);

}  // namespace weft::testing
