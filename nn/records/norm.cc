#include <cmath>

#include "weft/nn/records/records.h"
#include "weft/tests/oracles.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

constexpr double kEps = 1e-3, kMomentum = 0.25;

double variance(const Values& values) { return scatter_of(values) / static_cast<double>(values.size()); }

Array normalized(const Array& x, const Array& mean, const Array& variance, const Array& weight, const Array& bias) {
  return {x.sizes(),
          [&](const Shape& i) { return (x[i] - mean[i]) / std::sqrt(variance[i] + kEps) * weight[i] + bias[i]; }};
}

// Inputs: x, weight, bias, running mean, running variance.
Arrays batch_norm_oracle(const Arrays& x, bool training) {
  const Shape& sizes = x[0].sizes();
  const DimMask others = all_dims(sizes.size()) & ~2U;
  const auto channels = [&](size_t i) { return x[i].reshaped(reduced_sizes(sizes, others, true)); };
  if (!training) return {normalized(x[0], channels(3), channels(4), channels(1), channels(2))};
  return {normalized(x[0], reduce(x[0], others, true, average), reduce(x[0], others, true, variance), channels(1),
                     channels(2))};
}

OpRecord batch_norm(const char* name, bool training, bool prefers_vendor) {
  OpRecord record{name, kFloats,
                  [=](const Tensors& x) {
                    return nn::batch_norm(x[0], x[3].clone(), x[4].clone(), x[1], x[2], {training, kMomentum, kEps});
                  },
                  [=](const Arrays& x) { return batch_norm_oracle(x, training); }};
  for (const Shape& sizes : {Shape{3, 4, 2, 2}, Shape{5, 3}, Shape{2, 2, 3}}) {
    const Shape channels{sizes[1]};
    record.samples.push_back(
        {{sizes}, {channels}, {channels}, {.sizes = channels, .has_gradient = false}, {channels, 0.5, 2, {}, false}});
  }
  record.backends = {"batch_norm", "weft", prefers_vendor ? "cudnn" : "weft"};
  record.prefers_vendor = prefers_vendor;
  return record;
}

OpRecord running_statistics(const char* name, bool prefers_vendor) {
  OpRecord record = batch_norm(name, true, prefers_vendor);
  record.has_gradient = false;
  record.run = [](const Tensors& x) {
    const Tensors running = {x[3].clone(), x[4].clone()};
    nn::batch_norm(x[0], running[0], running[1], {}, {}, {true, kMomentum, kEps});
    return running;
  };
  record.oracle = [](const Arrays& x) {
    const auto moved = [&](const Array& running, const std::function<Complex(const Values&)>& statistic) {
      const Array batch = reduce(x[0], all_dims(x[0].sizes().size()) & ~2U, false, statistic);
      return Array(running.sizes(),
                   [&](const Shape& i) { return (1 - kMomentum) * running[i] + kMomentum * batch[i]; });
    };
    return Arrays{moved(x[3], average),
                  moved(x[4], [](const Values& v) { return scatter_of(v) / static_cast<double>(v.size() - 1); })};
  };
  return record;
}

}  // namespace

std::vector<OpRecord> norm_records() {
  return {
      batch_norm("batch_norm", true, false),
      batch_norm("batch_norm/eval", false, false),
      running_statistics("batch_norm/statistics", false),
      batch_norm("batch_norm/cudnn", true, true),
      batch_norm("batch_norm/cudnn_eval", false, true),
      running_statistics("batch_norm/cudnn_statistics", true),
      {"layer_norm",
       kFloats,
       [](const Tensors& x) { return nn::layer_norm(x[0], x[1].sizes(), x[1], x[2], kEps); },
       [](const Arrays& x) {
         const DimMask last = all_dims(x[0].sizes().size()) & ~all_dims(x[0].sizes().size() - x[1].sizes().size());
         return normalized(x[0], reduce(x[0], last, true, average), reduce(x[0], last, true, variance), x[1], x[2]);
       },
       {{{{3, 8}}, {{8}}, {{8}}}, {{{2, 2, 2, 3}}, {{2, 3}}, {{2, 3}}}, {{{5}}, {{5}}, {{5}}}},
       true,
       {"layer_norm"}},
      {"rms_norm",
       kFloats,
       [](const Tensors& x) { return nn::rms_norm(x[0], x[1].sizes(), x[1], kEps); },
       [](const Arrays& x) {
         const auto mean_square = [](const Values& v) { return variance(v) + std::norm(average(v)); };
         return normalized(x[0], Array(), reduce(x[0], 0b110, true, mean_square), x[1], Array());
       },
       {{{{3, 2, 4}}, {{2, 4}}}},
       true,
       {"rms_norm"}},
      {"group_norm",
       kFloats,
       [](const Tensors& x) { return nn::group_norm(x[0], 2, x[1], x[2], kEps); },
       [](const Arrays& x) {
         const Array grouped = x[0].reshaped({2, 2, 3, x[0].sizes().product() / 12});
         return normalized(grouped, reduce(grouped, 0b1100, true, average), reduce(grouped, 0b1100, true, variance),
                           x[1].reshaped({2, 3, 1}), x[2].reshaped({2, 3, 1}))
             .reshaped(x[0].sizes());
       },
       {{{{2, 6, 2, 2}}, {{6}}, {{6}}}, {{{2, 6}}, {{6}}, {{6}}}},
       true,
       {"group_norm"}},
  };
}

}  // namespace weft::testing
