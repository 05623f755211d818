#include "weft/dist/testing/trainee.h"

#include <utility>

namespace weft::testing {

Trainee::Trainee(uint64_t seed, Device device) : first(5, 7), detour(7, 7), last(7, 3) {
  to(kFloat64);
  const Generator generator(seed);
  for (const Tensor& parameter : parameters()) parameter.detach().copy_(randn(parameter.sizes(), {}, generator) / 3);
  to(device);
}

void Trainee::list(nn::Members& members) {
  members.module("first", first);
  members.module("detour", detour);
  members.module("last", last);
}

Tensor Trainee::loss(const Tensor& x, const Tensor& y, bool takes_detour) {
  const Tensor hidden = tanh(first(x));
  return square(last(takes_detour ? tanh(detour(hidden)) : hidden) - y).mean();
}

optim::SGD optimizer_for(Trainee& model) {
  return optim::SGD(model.parameters(), {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.01});
}

io::Dataset<2> samples(Device device) {
  const Generator generator(100);
  const Tensor x = randn({48, 5}, {kFloat64}, generator), y = randn({48, 3}, {kFloat64}, generator);
  return io::dataset(x.to(device), y.to(device));
}

void expect_same_weights(Trainee& model, Trainee& expected) {
  const StateDict wanted = expected.state_dict();
  for (const auto& [name, tensor] : model.state_dict()) EXPECT_THAT(tensor, IsNear(wanted.at(name), 1e-12)) << name;
}

std::function<void(const Tensor&, const Tensor&)> step_of(std::function<void(const Tensor&, const Tensor&)> body,
                                                          bool is_compiled) {
  if (is_compiled) return compile(std::move(body));
  return body;
}

}  // namespace weft::testing
