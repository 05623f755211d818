#include "weft/ops/records/records.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

// x[0] with x[2] added at the places that `target` gives for each of `sizes`' indices.
Array added(const Arrays& x, const Shape& sizes, const std::function<Shape(const Shape&)>& target) {
  Array out = x[0];
  for_each_index(sizes, [&](const Shape& i) { out[target(i)] += x[2][i]; });
  return out;
}

// Without repeats, so that the result of a write is defined.
Tensor distinct_rows(const Tensor& model) { return arange(3, {kInt64, model.device()}) * 2 % 5; }

std::vector<Shape> nonzero_places(const Array& x) {
  std::vector<Shape> places;
  for_each_index(x.sizes(), [&](const Shape& i) {
    if (x[i] != 0.0) places.push_back(i);
  });
  return places;
}

}  // namespace

std::vector<OpRecord> indexing_records() {
  using I = const Shape&;
  const auto scatter_added = [](const Arrays& x) {
    return added(x, x[1].sizes(), [&](I i) { return i.with(1, x[1].integer(i)); });
  };
  return {
      {"gather",
       kEverything,
       [](const Tensors& x) { return gather(x[0], 1, x[1]); },
       [](const Arrays& x) { return Array(x[1].sizes(), [&](I i) { return x[0][i.with(1, x[1].integer(i))]; }); },
       {{{{3, 4}}, indices({2, 6}, 4)}, {{{2, 3, 4}}, indices({2, 2, 4}, 3)}}},
      {"index_select",
       kEverything,
       [](const Tensors& x) { return Tensors{index_select(x[0], 0, x[1]), index_select(x[0], -1, x[1])}; },
       [](const Arrays& x) {
         return Arrays{Array({5, 4}, [&](I i) { return x[0][i.with(0, x[1].integer({i[0]}))]; }),
                       Array({3, 5}, [&](I i) { return x[0][i.with(1, x[1].integer(i))]; })};
       },
       {{{{3, 4}}, indices({5}, 3)}}},
      {"scatter_add",
       kEverything,
       [](const Tensors& x) { return scatter_add(x[0], 1, x[1], x[2]); },
       scatter_added,
       {{{{3, 4}}, indices({2, 5}, 4), {{3, 5}}}}},
      {"scatter_add/in_place",
       kEverything,
       [](const Tensors& x) { return x[0].clone().scatter_add_(1, x[1], x[2]); },
       scatter_added,
       {{{{3, 4}}, indices({3, 5}, 4), {{3, 5}}}}},
      {"scatter",
       kEverything,
       [](const Tensors& x) { return scatter(x[0], 0, distinct_rows(x[0]).unsqueeze(1).expand({3, 2}), x[1]); },
       [](const Arrays& x) {
         return Array({5, 2}, [&](I i) { return i[0] % 2 == 0 ? x[1][i.with(0, i[0] / 2)] : x[0][i]; });
       },
       {{{{5, 2}}, {{3, 2}}}}},
      {"index_add",
       kEverything,
       [](const Tensors& x) { return index_add(x[0], 0, x[1], x[2]); },
       [](const Arrays& x) { return added(x, x[2].sizes(), [&](I i) { return i.with(0, x[1].integer({i[0]})); }); },
       {{{{3, 4}}, indices({5}, 3), {{5, 4}}}}},
      {"index",
       kEverything,
       [](const Tensors& x) {
         return Tensors{x[0].index({Slice(1), x[1], x[2] - 4}), x[0].index({x[1], kEllipsis, x[2]})};
       },
       [](const Arrays& x) {
         return Arrays{
             Array({2, 2, 3}, [&](I i) { return x[0][{i[0] + 1, x[1].integer(i), x[2].integer(i)}]; }),
             Array({2, 3, 3}, [&](I i) { return x[0][{x[1].integer(i.slice(0, 2)), i[2], x[2].integer({i[1]})}]; })};
       },
       {{{{3, 3, 4}}, indices({2, 1}, 3), indices({3}, 4)}}},
      {"index_put_",
       kEverything,
       [](const Tensors& x) { return x[0].clone().index_put_({distinct_rows(x[0]), Slice(1)}, x[1]); },
       [](const Arrays& x) {
         return Array({5, 3}, [&](I i) { return i[0] % 2 == 0 && i[1] > 0 ? x[1][{i[1] - 1}] : x[0][i]; });
       },
       {{{{5, 3}}, {{2}}}}},
      {"index_put_/accumulate",
       kEverything,
       [](const Tensors& x) { return x[0].clone().index_put_({kEllipsis, x[1]}, x[2], true); },
       [](const Arrays& x) { return added(x, x[2].sizes(), [&](I i) { return i.with(1, x[1].integer(i)); }); },
       {{{{2, 3}}, indices({5}, 3), {{2, 5}}}}},
      {"index_put_/slice",
       kEverything,
       [](const Tensors& x) { return x[0].clone().index_put_({1, Slice({}, {}, 2)}, x[1]); },
       [](const Arrays& x) {
         return Array({3, 4}, [&](I i) { return i[0] == 1 && i[1] % 2 == 0 ? x[1][{i[1] / 2}] : x[0][i]; });
       },
       {{{{3, 4}}, {{2}}}}},
      {.name = "masked_select",
       .dtypes = kEverything,
       .run = [](const Tensors& x) { return masked_select(x[0], x[1]); },
       .oracle =
           [](const Arrays& x) {
             const std::vector<Shape> places = nonzero_places(x[1]);
             return Array({std::ssize(places)}, [&](I i) { return x[0][places[i[0]]]; });
           },
       .samples = {{{{3, 4}}, mask({3, 4})}},
       .reads_its_size = true},
      {.name = "nonzero",
       .dtypes = kEverything,
       .run = [](const Tensors& x) { return nonzero(masked_fill(x[0], logical_not(x[1]), 0)); },
       .oracle =
           [](const Arrays& x) {
             const std::vector<Shape> places =
                 nonzero_places(Array(x[0].sizes(), [&](I i) { return x[0][i] * x[1][i]; }));
             return Array({std::ssize(places), 3}, [&](I i) { return static_cast<double>(places[i[0]][i[1]]); });
           },
       .samples = {{{{2, 3, 4}}, mask({2, 3, 4})}},
       .has_gradient = false,
       .reads_its_size = true},
      {"one_hot",
       only(kInt32) | only(kInt64),
       [](const Tensors& x) { return one_hot(x[0], 4); },
       [](const Arrays& x) {
         return Array({2, 3, 4}, [&](I i) { return x[0].integer(i.slice(0, 2)) == i[2] ? 1.0 : 0.0; });
       },
       {{{{2, 3}, 0, 3}}},
       false},
  };
}

}  // namespace weft::testing
