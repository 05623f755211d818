#include "weft/ops/records/records.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

const Shape kSizes{2, 3, 4};

// An op on a (2, 3, 4) tensor whose element i comes from source(i), or is 0 if there is none.
OpRecord moving(const char* name, const std::function<Tensor(const Tensor&)>& op, const Shape& sizes,
                const std::function<std::optional<Shape>(const Shape&)>& source) {
  return {name,
          kEverything,
          [=](const Tensors& x) { return op(x[0]); },
          [=](const Arrays& x) {
            return Array(sizes, [&](const Shape& i) {
              const std::optional<Shape> from = source(i);
              return from ? x[0][*from] : 0;
            });
          },
          {{{kSizes}}}};
}

OpRecord resizing(const char* name, const std::function<Tensor(const Tensor&)>& op, const Shape& sizes) {
  return {name,
          kEverything,
          [=](const Tensors& x) { return op(x[0]); },
          [=](const Arrays& x) { return x[0].reshaped(sizes); },
          {{{kSizes}}}};
}

// Pieces along the last dimension, in the given sizes.
OpRecord splitting(const char* name, const std::function<Tensors(const Tensor&)>& op, const Shape& lengths,
                   bool drops_dim = false) {
  return {name,
          kEverything,
          [=](const Tensors& x) { return op(x[0]); },
          [=](const Arrays& x) {
            Arrays pieces;
            int64_t start = 0;
            for (const int64_t length : lengths) {
              const Array piece(kSizes.with(2, length), [&](const Shape& i) { return x[0][i.with(2, start + i[2])]; });
              pieces.push_back(drops_dim ? piece.reshaped({2, 3}) : piece);
              start += length;
            }
            return pieces;
          },
          {{{kSizes}}}};
}

std::optional<Shape> only_if(bool condition, const Shape& index) {
  return condition ? std::optional(index) : std::nullopt;
}

}  // namespace

std::vector<OpRecord> shape_records() {
  using T = const Tensor&;
  using I = const Shape&;
  return {
      resizing("reshape", [](T x) { return x.reshape({4, -1}); }, {4, 6}),
      resizing("view", [](T x) { return x.view({2, 3, 2, 1, 2}); }, {2, 3, 2, 1, 2}),
      resizing("flatten", [](T x) { return x.flatten(1); }, {2, 12}),
      resizing("unflatten", [](T x) { return x.unflatten(-1, {2, -1}); }, {2, 3, 2, 2}),
      resizing("unsqueeze", [](T x) { return x.unsqueeze(-2); }, {2, 3, 1, 4}),
      resizing(
          "squeeze", [](T x) { return x.unsqueeze(0).unsqueeze(2).squeeze(); }, kSizes),
      resizing(
          "clone", [](T x) { return x.clone(); }, kSizes),
      resizing(
          "contiguous", [](T x) { return x.contiguous(); }, kSizes),
      resizing("channels_last", channels_last, kSizes),
      resizing(
          "to", [](T x) { return x.to(promote_types(x.dtype(), kFloat64)); }, kSizes),
      moving(
          "expand", [](T x) { return x.unsqueeze(1).expand({2, -1, 2, 3, 4}); }, {2, 2, 2, 3, 4},
          [](I i) { return Shape{i[1], i[3], i[4]}; }),
      moving(
          "permute", [](T x) { return x.permute({2, 0, -2}); }, {4, 2, 3}, [](I i) { return Shape{i[1], i[2], i[0]}; }),
      moving(
          "transpose", [](T x) { return x.transpose(0, -1); }, {4, 3, 2}, [](I i) { return Shape{i[2], i[1], i[0]}; }),
      moving(
          "movedim", [](T x) { return movedim(x, 0, 2); }, {3, 4, 2}, [](I i) { return Shape{i[2], i[0], i[1]}; }),
      moving(
          "select", [](T x) { return x.select(1, -1); }, {2, 4}, [](I i) { return Shape{i[0], 2, i[1]}; }),
      moving(
          "narrow", [](T x) { return x.narrow(2, 1, 2); }, {2, 3, 2}, [](I i) { return i.with(2, i[2] + 1); }),
      moving(
          "slice", [](T x) { return x.slice(-1, -3, {}, 2); }, {2, 3, 2}, [](I i) { return i.with(2, 2 * i[2] + 1); }),
      moving(
          "diagonal", [](T x) { return diagonal(x, 1, 0, 2); }, {3, 2},
          [](I i) { return Shape{i[1], i[0], i[1] + 1}; }),
      moving(
          "flip", [](T x) { return flip(x, {0, -1}); }, kSizes, [](I i) { return Shape{1 - i[0], i[1], 3 - i[2]}; }),
      moving(
          "roll", [](T x) { return roll(x, -4, 1); }, kSizes, [](I i) { return i.with(1, (i[1] + 1) % 3); }),
      moving(
          "repeat", [](T x) { return repeat(x, {2, 1, 2, 1}); }, {2, 2, 6, 4},
          [](I i) { return Shape{i[1], i[2] % 3, i[3]}; }),
      moving(
          "triu", [](T x) { return triu(x, 1); }, kSizes, [](I i) { return only_if(i[2] - i[1] >= 1, i); }),
      moving(
          "tril", [](T x) { return tril(x, -1); }, kSizes, [](I i) { return only_if(i[2] - i[1] <= -1, i); }),
      moving(
          "tril/in_place", [](T x) { return x.clone().tril_(); }, kSizes, [](I i) { return only_if(i[2] <= i[1], i); }),
      moving(
          "diag_embed", [](T x) { return diag_embed(x, -1); }, {2, 3, 5, 5},
          [](I i) { return only_if(i[2] == i[3] + 1, {i[0], i[1], i[3]}); }),
      splitting("split", [](T x) { return split(x, {1, 0, 3}, -1); }, {1, 0, 3}),
      splitting("chunk", [](T x) { return chunk(x, 3, 2); }, {2, 2}),
      splitting(
          "unbind", [](T x) { return unbind(x, 2); }, {1, 1, 1, 1}, true),
      {"cat",
       kEverything,
       [](const Tensors& x) { return cat(x, 1); },
       [](const Arrays& x) {
         return Array({2, 5}, [&](I i) { return i[1] < 3 ? x[0][i] : x[2][i.with(1, i[1] - 3)]; });
       },
       {{{{2, 3}}, {{2, 0}}, {{2, 2}}}}},
      {"stack",
       kEverything,
       [](const Tensors& x) { return stack(x, -1); },
       [](const Arrays& x) { return Array({2, 3, 3}, [&](I i) { return x[i[2]][i.slice(0, 2)]; }); },
       {{{{2, 3}}, {{2, 3}}, {{2, 3}}}}},
  };
}

}  // namespace weft::testing
