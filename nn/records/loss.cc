#include <cmath>
#include <numbers>

#include "weft/core/random_bits.h"
#include "weft/nn/records/records.h"
#include "weft/tests/oracles.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using nn::Reduce;

OpRecord activation(const char* name, DTypes dtypes, Tensor (*op)(const Tensor&), double (*oracle)(double)) {
  return {name,
          dtypes,
          [=](const Tensors& x) { return op(x[0]); },
          elementwise([=](const Values& x) { return oracle(x[0].real()); }),
          {{{{3, 4}, -4, 4}}}};
}

Arrays all_reductions(const Array& each, double count) {
  const Complex sum = total(each.values());
  return {each, Array({}, [&](const Shape&) { return sum / count; }), Array({}, [&](const Shape&) { return sum; })};
}

OpRecord regression(const char* name, Tensor (*op)(const Tensor&, const Tensor&, Reduce), double (*of_error)(double)) {
  return {name,
          kFloats,
          [=](const Tensors& x) {
            return Tensors{op(x[0], x[1], Reduce::kNone), op(x[0], x[1], Reduce::kMean), op(x[0], x[1], Reduce::kSum)};
          },
          [=](const Arrays& x) {
            return all_reductions(
                Array(x[0].sizes(), [&](const Shape& i) { return of_error(x[0].real(i) - x[1].real(i)); }), 12);
          },
          {{{{3, 4}}, {{3, 4}}}},
          true,
          {name}};
}

constexpr int64_t kIgnored = 2;

Arrays cross_entropy_oracle(const Arrays& x) {
  const Array normalizers = reduce(x[0], 2, false, log_sum_exp);
  double count = 0;
  const Array each(x[1].sizes(), [&](const Shape& i) -> Complex {
    if (x[1].integer(i) == kIgnored) return 0;
    ++count;
    Shape chosen = i;
    chosen.insert(1, x[1].integer(i));
    return normalizers[i] - x[0][chosen];
  });
  return all_reductions(each, count);
}

Array dropout_oracle(const Arrays& x) {
  unsigned long long counter = splitmix64(0);
  return {x[0].sizes(), [&](const Shape& i) { return splitmix64(counter++) >> 62 == 0 ? 0 : x[0][i] / 0.75; }};
}

}  // namespace

std::vector<OpRecord> loss_records() {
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
      regression("mse_loss", nn::mse_loss, [](double error) { return error * error; }),
      regression("l1_loss", nn::l1_loss, [](double error) { return std::abs(error); }),
      regression(
          "smooth_l1_loss",
          [](const Tensor& a, const Tensor& b, Reduce reduction) { return nn::smooth_l1_loss(a, b, reduction, 1.5); },
          [](double error) { return std::abs(error) < 1.5 ? error * error / 3 : std::abs(error) - 0.75; }),
      {"cross_entropy",
       kFloats,
       [](const Tensors& x) {
         const auto loss = [&](Reduce reduction) { return nn::cross_entropy(x[0], x[1], {kIgnored, reduction}); };
         return Tensors{loss(Reduce::kNone), loss(Reduce::kMean), loss(Reduce::kSum)};
       },
       cross_entropy_oracle,
       {{{{6, 4}}, indices({6}, 4)}, {{{2, 3, 4}}, indices({2, 4}, 3)}},
       true,
       {"cross_entropy_backward"}},
  };
}

}  // namespace weft::testing
