#include <cmath>
#include <numbers>

#include "weft/core/random_bits.h"
#include "weft/nn/records/records.h"
#include "weft/tests/oracles.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

OpRecord activation(const char* name, DTypes dtypes, Tensor (*op)(const Tensor&), double (*oracle)(double)) {
  return {name,
          dtypes,
          [=](const Tensors& x) { return op(x[0]); },
          elementwise([=](const Values& x) { return oracle(x[0].real()); }),
          {{{{3, 4}, -4, 4}}}};
}

Array dropout_oracle(const Arrays& x) {
  unsigned long long counter = splitmix64(0);
  return {x[0].sizes(), [&](const Shape& i) { return splitmix64(counter++) >> 62 == 0 ? 0 : x[0][i] / 0.75; }};
}

}  // namespace

std::vector<OpRecord> activation_records() {
  return {
      activation("relu", kReals, nn::relu, [](double x) { return std::max(x, 0.0); }),
      activation(
          "gelu", kFloats, [](const Tensor& x) { return nn::gelu(x); },
          [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }),
      activation(
          "gelu/tanh", kFloats, [](const Tensor& x) { return nn::gelu(x, nn::GeluForm::kTanh); },
          [](double x) {
            return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
          }),
      {"dropout",
       kFloats,
       [](const Tensors& x) { return nn::dropout(x[0], 0.25); },
       dropout_oracle,
       {{{{4, 6}}}},
       true,
       {"dropout"}},
      activation("silu", kFloats, nn::silu, [](double x) { return x / (1 + std::exp(-x)); }),
      activation(
          "leaky_relu", kFloats, [](const Tensor& x) { return nn::leaky_relu(x, 0.25); },
          [](double x) { return std::max(x, x / 4); }),
      activation(
          "elu", kFloats, [](const Tensor& x) { return nn::elu(x, 1.5); },
          [](double x) { return x > 0 ? x : 1.5 * std::expm1(x); }),
      activation(
          "softplus", kFloats, [](const Tensor& x) { return nn::softplus(x, 2, 5); },
          [](double x) { return 2 * x > 5 ? x : std::log1p(std::exp(2 * x)) / 2; }),
  };
}

}  // namespace weft::testing
