#include <cmath>

#include "weft/nn/records/records.h"
#include "weft/tests/oracles.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using nn::Reduce;

Arrays all_reductions(const Array& each, double count) {
  const Complex sum = total(each.values());
  return {each, Array({}, [&](const Shape&) { return sum / count; }), Array({}, [&](const Shape&) { return sum; })};
}

using LossFunction = std::function<Tensor(const Tensors&, Reduce)>;

OpRecord loss_record(const std::string& name, const LossFunction& loss, const ListFunction<Array>& oracle,
                     const std::vector<std::vector<Input>>& samples, const std::string& primitive) {
  const auto run = [=](const Tensors& x) {
    return Tensors{loss(x, Reduce::kNone), loss(x, Reduce::kMean), loss(x, Reduce::kSum)};
  };
  return {name, kFloats, run, oracle, samples, true, {primitive}};
}

OpRecord pairwise(const std::string& name, const LossFunction& loss, double (*each)(const Values&),
                  const std::vector<Input>& sample) {
  const auto oracle = [=](const Arrays& x) { return all_reductions(elementwise(each)(x)[0], 12); };
  return loss_record(name, loss, oracle, {sample}, name.substr(0, name.find('/')));
}

double error(const Values& x) { return std::abs(x[0].real() - x[1].real()); }

constexpr int64_t kIgnored = 2;

// Inputs: scores, classes or probabilities, and any weights.
ListFunction<Array> class_oracle(bool normalizes, double smoothing) {
  return [=](const Arrays& x) {
    const Array normalizers = reduce(x[0], 2, false, log_sum_exp);
    const bool has_classes = x[1].sizes() != x[0].sizes();
    const int64_t classes = x[0].sizes()[1];
    const auto weight = [&](int64_t label) { return x.size() > 2 ? x[2].real({label}) : 1; };
    double count = 0;
    const Array each(normalizers.sizes(), [&](const Shape& row) -> Complex {
      if (has_classes && x[1].integer(row) == kIgnored) return 0;
      count += has_classes ? weight(x[1].integer(row)) : 1;
      Complex loss = 0;
      for (int64_t label = 0; label < classes; ++label) {
        Shape at = row;
        at.insert(1, label);
        const double share = has_classes ? static_cast<double>(x[1].integer(row) == label) : x[1].real(at);
        loss += weight(label) * std::lerp(share, 1.0 / static_cast<double>(classes), smoothing) *
                ((normalizes ? normalizers[row] : 0) - x[0][at]);
      }
      return loss;
    });
    return all_reductions(each, count);
  };
}

Tensor weight_of(const Tensors& x) { return x.size() > 2 ? x[2] : Tensor(); }

OpRecord cross_entropy(const char* name, double smoothing, const std::vector<std::vector<Input>>& samples,
                       const char* primitive) {
  const auto loss = [=](const Tensors& x, Reduce reduction) {
    return nn::cross_entropy(x[0], x[1], {kIgnored, reduction, weight_of(x), smoothing});
  };
  return loss_record(name, loss, class_oracle(true, smoothing), samples, primitive);
}

}  // namespace

std::vector<OpRecord> loss_records() {
  const Input any{{3, 4}}, probabilities{{3, 4}, 0.1, 1}, weights{{4}, 0.5, 2, {}, false};
  const std::vector<std::vector<Input>> plain = {{{{6, 4}}, indices({6}, 4)}, {{{2, 3, 4}}, indices({2, 4}, 3)}},
                                        weighted = {plain[1], {{{2, 4, 3}}, indices({2, 3}, 4), weights}};
  return {
      pairwise(
          "mse_loss", [](const Tensors& x, Reduce r) { return nn::mse_loss(x[0], x[1], r); },
          [](const Values& x) { return error(x) * error(x); }, {any, any}),
      pairwise("l1_loss", [](const Tensors& x, Reduce r) { return nn::l1_loss(x[0], x[1], r); }, error, {any, any}),
      pairwise(
          "smooth_l1_loss", [](const Tensors& x, Reduce r) { return nn::smooth_l1_loss(x[0], x[1], r, 1.5); },
          [](const Values& x) { return error(x) < 1.5 ? error(x) * error(x) / 3 : error(x) - 0.75; }, {any, any}),
      pairwise(
          "huber_loss", [](const Tensors& x, Reduce r) { return nn::huber_loss(x[0], x[1], r, 1.5); },
          [](const Values& x) { return error(x) < 1.5 ? error(x) * error(x) / 2 : 1.5 * error(x) - 1.125; },
          {any, any}),
      pairwise(
          "kl_div", [](const Tensors& x, Reduce r) { return nn::kl_div(x[0], x[1], r); },
          [](const Values& x) { return (x[1] * (std::log(x[1]) - x[0])).real(); }, {any, probabilities}),
      pairwise(
          "kl_div/log_target", [](const Tensors& x, Reduce r) { return nn::kl_div(x[0], x[1], r, true); },
          [](const Values& x) { return (std::exp(x[1]) * (x[1] - x[0])).real(); }, {any, any}),
      pairwise(
          "binary_cross_entropy_with_logits",
          [](const Tensors& x, Reduce r) { return nn::binary_cross_entropy_with_logits(x[0], x[1], {r, x[2], x[3]}); },
          [](const Values& x) {
            const Complex p = 1.0 / (1.0 + std::exp(-x[0]));
            return (-x[2] * (x[3] * x[1] * std::log(p) + (1.0 - x[1]) * std::log(1.0 - p))).real();
          },
          {any, probabilities, probabilities, {{4}, 0.5, 2}}),
      cross_entropy("cross_entropy", 0, plain, "cross_entropy_backward"),
      cross_entropy("cross_entropy/weights_and_smoothing", 0.25, weighted, "log_softmax"),
      cross_entropy("cross_entropy/probabilities", 0.25, {{any, probabilities}, {any, probabilities, {{4}, 0.5, 2}}},
                    "log_softmax"),
      loss_record(
          "nll_loss", [](const Tensors& x, Reduce r) { return nn::nll_loss(x[0], x[1], {kIgnored, r, weight_of(x)}); },
          class_oracle(false, 0), weighted, "nll_loss_backward"),
  };
}

}  // namespace weft::testing
