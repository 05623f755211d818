#include <cmath>

#include "weft/nn/records/records.h"
#include "weft/tests/oracles.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using nn::PadMode;

// A line's value at one of `length` new positions.
using Resampler = Complex (*)(const Values& line, int64_t position, int64_t length);

OpRecord resizing(const char* name, Tensor (*op)(const Tensor&, nn::Pair), Resampler at, nn::Pair size,
                  const Shape& image) {
  const auto oracle = [=](const Arrays& x) {
    const auto along = [&](const Array& array, int dim, int64_t length) {
      return map_lines(
          array, dim,
          [&](const Values& line) {
            Values result;
            while (std::ssize(result) < length) result.push_back(at(line, std::ssize(result), length));
            return result;
          },
          length);
    };
    return along(along(x[0], 2, size.h), 3, size.w);
  };
  return {name, kFloats, [=](const Tensors& x) { return op(x[0], size); }, oracle, {{{image}}}, true, {"resample"}};
}

template <nn::Interpolation kMode, bool kAlignsCorners = false>
Tensor interpolated(const Tensor& x, nn::Pair size) {
  return nn::interpolate(x, {.size = {size.h, size.w}, .mode = kMode, .align_corners = kAlignsCorners});
}

Complex nearest(const Values& line, int64_t position, int64_t length) {
  return line[position * std::ssize(line) / length];
}

template <bool kAlignsCorners>
Complex linear(const Values& line, int64_t position, int64_t length) {
  const auto n = static_cast<double>(line.size()), i = static_cast<double>(position), m = static_cast<double>(length);
  const double place = std::max(kAlignsCorners ? i * (n - 1) / (m - 1) : (i + 0.5) * n / m - 0.5, 0.0);
  const auto left = static_cast<size_t>(place);
  return line[left] + (place - std::floor(place)) * (line[std::min(left + 1, line.size() - 1)] - line[left]);
}

Complex area(const Values& line, int64_t position, int64_t length) {
  return average({line.begin() + position * std::ssize(line) / length,
                  line.begin() + ((position + 1) * std::ssize(line) + length - 1) / length});
}

// `rows` and `columns` list where each result comes from, with -1 for the constant.
OpRecord padding(const char* name, PadMode mode, const Shape& rows, const Shape& columns) {
  return {name,
          kEverything,
          [=](const Tensors& x) { return nn::pad(x[0], {2, 1, -1, 2}, mode, 1); },
          [=](const Arrays& x) {
            return Array({2, 4, 6}, [&](const Shape& i) {
              return std::min(rows[i[1]], columns[i[2]]) < 0 ? 1 : x[0][{i[0], rows[i[1]], columns[i[2]]}];
            });
          },
          {{{{2, 3, 3}}}}};
}

// Inputs: query, key, value, and any mask.
Array attention_oracle(const Arrays& x, bool is_causal, bool mask_is_bool) {
  const Shape &query = x[0].sizes(), &key = x[1].sizes();
  return {query.with(3, x[2].sizes()[3]), [&](const Shape& p) {
            const int64_t head = p[1] / (query[1] / key[1]);
            double total = 0, mixed = 0;
            for (int64_t j = 0; j < key[2] && (!is_causal || j <= p[2]); ++j) {
              double score = 0;
              for (int64_t k = 0; k < key[3]; ++k)
                score += x[0].real(p.with(3, k)) * x[1].real({p[0], head, j, k}) / std::sqrt(key[3]);
              const double mask = x.size() < 4 ? 0 : x[3].real(p.with(3, j));
              const double weight = mask_is_bool ? std::exp(score) * mask : std::exp(score + mask);
              total += weight;
              mixed += weight * x[2].real({p[0], head, j, p[3]});
            }
            return total == 0 ? 0 : mixed / total;
          }};
}

OpRecord attention(const char* name, bool is_causal, const std::vector<Input>& sample) {
  return {name,
          kFloats,
          [=](const Tensors& x) {
            return nn::scaled_dot_product_attention(x[0], x[1], x[2],
                                                    {.mask = x.size() > 3 ? x[3] : Tensor(), .is_causal = is_causal});
          },
          [=](const Arrays& x) { return attention_oracle(x, is_causal, sample.back().dtype == kBool); },
          {sample},
          true,
          {"matmul", "onednn", "cublaslt"}};
}

}  // namespace

std::vector<OpRecord> mixing_records() {
  using enum nn::Interpolation;
  const Input query{{2, 2, 3, 2}}, key{{2, 2, 4, 2}};
  return {
      resizing("interpolate", interpolated<kBilinear>, linear<false>, {7, 4}, {1, 2, 3, 2}),
      resizing("interpolate/shrink", interpolated<kBilinear>, linear<false>, {2, 19}, {1, 1, 7, 3}),
      resizing("interpolate/align_corners", interpolated<kBilinear, true>, linear<true>, {4, 5}, {2, 1, 1, 3}),
      resizing("interpolate/nearest", interpolated<kNearest>, nearest, {8, 3}, {2, 2, 3, 4}),
      resizing("adaptive_avg_pool2d", nn::adaptive_avg_pool2d, area, {3, 4}, {1, 2, 5, 3}),
      resizing("adaptive_avg_pool2d/wide", nn::adaptive_avg_pool2d, area, {2, 2}, {1, 1, 4, 19}),
      padding("pad", PadMode::kConstant, {1, 2, -1, -1}, {-1, -1, 0, 1, 2, -1}),
      padding("pad/reflect", PadMode::kReflect, {1, 2, 1, 0}, {2, 1, 0, 1, 2, 1}),
      padding("pad/replicate", PadMode::kReplicate, {1, 2, 2, 2}, {0, 0, 0, 1, 2, 2}),
      padding("pad/circular", PadMode::kCircular, {1, 2, 1, 2}, {1, 2, 0, 1, 2, 0}),
      {"embedding",
       kEverything,
       [](const Tensors& x) { return nn::embedding(x[1], x[0]); },
       [](const Arrays& x) {
         return Array({2, 3, 4}, [&](const Shape& i) { return x[0][{x[1].integer(i.slice(0, 2)), i[2]}]; });
       },
       {{{{5, 4}}, indices({2, 3}, 5)}}},
      attention("scaled_dot_product_attention", true, {query, key, {{2, 2, 4, 3}}}),
      attention("scaled_dot_product_attention/shared_heads", false,
                {{{1, 4, 2, 2}}, {{1, 2, 3, 2}}, {{1, 2, 3, 2}}, {{2, 3}}}),
      attention("scaled_dot_product_attention/mask", true, {query, key, key, mask({2, 1, 3, 4})}),
  };
}

}  // namespace weft::testing
