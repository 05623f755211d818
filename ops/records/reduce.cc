#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/ops/records/records.h"
#include "weft/tests/oracles.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using Reducer = std::function<Tensor(const Tensor&, const Dims&, bool)>;

bool by_real_part(Complex a, Complex b) { return a.real() < b.real(); }

// Over all dimensions, the outer one with keepdim, the inner one, and two that are apart.
OpRecord reduction(const char* name, DTypes dtypes, const Reducer& op,
                   const std::function<Complex(const Values&)>& oracle, bool has_gradient = true, double low = -2,
                   double high = 2) {
  return {name,
          dtypes,
          [=](const Tensors& x) {
            return Tensors{op(x[0], {}, false), op(x[0], 0, true), op(x[0], -1, false), op(x[0], {0, 2}, false)};
          },
          [=](const Arrays& x) {
            return Arrays{reduce(x[0], 7, false, oracle), reduce(x[0], 1, true, oracle), reduce(x[0], 4, false, oracle),
                          reduce(x[0], 5, false, oracle)};
          },
          {{{{2, 3, 4}, low, high}}},
          has_gradient};
}

OpRecord position(const char* name, Tensor (*op)(const Tensor&, std::optional<int64_t>, bool), double direction) {
  const auto oracle = [=](const Values& values) -> Complex {
    return static_cast<double>(
        std::ranges::max_element(values, {}, [=](Complex value) { return direction * value.real(); }) - values.begin());
  };
  return {name,
          kOrdered,
          [=](const Tensors& x) { return Tensors{op(x[0], {}, false), op(x[0], 0, true), op(x[0], -1, false)}; },
          [=](const Arrays& x) {
            return Arrays{reduce(x[0], 3, false, oracle), reduce(x[0], 1, true, oracle),
                          reduce(x[0], 2, false, oracle)};
          },
          {{{{4, 5}}}},
          false};
}

// Along the first dimension, and along the last.
OpRecord along_lines(const char* name, DTypes dtypes, Tensor (*op)(const Tensor&, int64_t),
                     const std::function<Values(const Values&)>& oracle) {
  return {name,
          dtypes,
          [=](const Tensors& x) { return Tensors{op(x[0], 0), op(x[0], -1)}; },
          [=](const Arrays& x) { return Arrays{map_lines(x[0], 0, oracle), map_lines(x[0], 2, oracle)}; },
          {{{{3, 2, 4}}}},
          true,
          {name}};
}

Values stable_order(const Values& line, double direction) {
  Values places(line.size());
  for (size_t i = 0; i < places.size(); ++i) places[i] = static_cast<double>(i);
  std::ranges::stable_sort(places, {},
                           [&](Complex place) { return direction * line[static_cast<size_t>(place.real())].real(); });
  return places;
}

OpRecord ordering(const char* name, const std::function<ValuesAndIndices(const Tensor&)>& op, int dim, int64_t kept,
                  double direction) {
  const auto order = [=](const Values& line) { return stable_order(line, direction); };
  return {name,
          kOrdered,
          [=](const Tensors& x) {
            const auto [values, indices] = op(x[0]);
            return Tensors{values, indices};
          },
          [=](const Arrays& x) {
            const Array places = map_lines(x[0], dim, order, kept);
            return Arrays{Array(places.sizes(), [&](const Shape& i) { return x[0][i.with(dim, places.integer(i))]; }),
                          places};
          },
          {{{{4, 5}}}}};
}

Values log_probabilities(Values line) {
  const double normalizer = log_sum_exp(line);
  for (Complex& value : line) value -= normalizer;
  return line;
}

}  // namespace

std::vector<OpRecord> reduce_records() {
  return {
      reduction("sum", kEverything, sum, total),
      reduction("mean", kInexact, mean, average),
      reduction(
          "prod", kEverything, prod,
          [](const Values& x) { return std::accumulate(x.begin(), x.end(), Complex(1), std::multiplies()); }, true, 0.6,
          1.4),
      reduction("amax", kOrdered, amax, [](const Values& x) { return std::ranges::max(x, by_real_part); }),
      reduction("amin", kOrdered, amin, [](const Values& x) { return std::ranges::min(x, by_real_part); }),
      reduction(
          "any", kEverything, any, [](const Values& x) { return std::ranges::count(x, 0.0) < std::ssize(x); }, false, 0,
          1),
      reduction(
          "all", kEverything, all, [](const Values& x) { return !std::ranges::contains(x, 0.0); }, false, 0, 1),
      reduction("logsumexp", kOrdered, logsumexp, log_sum_exp),
      reduction(
          "var", kInexact,
          [](const Tensor& x, const Dims& dims, bool keepdim) { return var(x, dims, {.keepdim = keepdim}); },
          [](const Values& x) { return scatter_of(x) / static_cast<double>(x.size() - 1); }),
      reduction(
          "stddev", kInexact,
          [](const Tensor& x, const Dims& dims, bool keepdim) { return stddev(x, dims, {0, keepdim}); },
          [](const Values& x) { return std::sqrt(scatter_of(x) / static_cast<double>(x.size())); }),
      position("argmax", argmax, 1),
      position("argmin", argmin, -1),
      along_lines("cumsum", kEverything, cumsum,
                  [](Values line) {
                    std::partial_sum(line.begin(), line.end(), line.begin());
                    return line;
                  }),
      along_lines("log_softmax", kFloats, log_softmax, log_probabilities),
      along_lines("softmax", kFloats, softmax,
                  [](const Values& line) {
                    Values result = log_probabilities(line);
                    for (Complex& value : result) value = std::exp(value);
                    return result;
                  }),
      {"argsort",
       kOrdered,
       [](const Tensors& x) { return argsort(x[0]); },
       [](const Arrays& x) { return map_lines(x[0], 1, [](const Values& line) { return stable_order(line, 1); }); },
       {{{{4, 5}}}},
       false},
      ordering(
          "sort", [](const Tensor& x) { return sort(x); }, 1, 5, 1),
      ordering(
          "sort/descending", [](const Tensor& x) { return sort(x, 0, true); }, 0, 4, -1),
      ordering(
          "topk", [](const Tensor& x) { return topk(x, 2); }, 1, 2, -1),
      ordering(
          "max", [](const Tensor& x) { return max(x, 0, true); }, 0, 1, -1),
      ordering(
          "min", [](const Tensor& x) { return min(x, 1, true); }, 1, 1, 1),
  };
}

}  // namespace weft::testing
