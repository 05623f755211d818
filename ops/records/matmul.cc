#include "weft/ops/records/records.h"
#include "weft/tests/oracles.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

const Backends kLibraries{"matmul", "onednn", "cublaslt"};

Array any_rank_product(const Arrays& x) {
  const bool is_row = x[0].sizes().size() == 1, is_column = x[1].sizes().size() == 1;
  const Array product = matrix_product(is_row ? x[0].reshaped(Shape{1} + x[0].sizes()) : x[0],
                                       is_column ? x[1].reshaped(x[1].sizes() + Shape{1}) : x[1]);
  const int last = product.sizes().size() - 1;
  return product.reshaped(
      reduced_sizes(product.sizes(), (is_row ? 1U << (last - 1) : 0) | (is_column ? 1U << last : 0), false));
}

Array affine(const Arrays& x) {
  const Array transposed({x[1].sizes()[1], x[1].sizes()[0]}, [&](const Shape& i) { return x[1][{i[1], i[0]}]; });
  const Array product = any_rank_product({x[0], transposed});
  return {product.sizes(), [&](const Shape& i) { return product[i] + (x.size() > 2 ? x[2][i] : 0); }};
}

}  // namespace

std::vector<OpRecord> matmul_records() {
  using I = const Shape&;
  const auto multiply = [](const Tensors& x) { return matmul(x[0], x[1]); };
  return {
      {"matmul", kNumbers, multiply, any_rank_product, {{{{3, 4}}, {{4, 5}}}}, true, kLibraries},
      {"matmul/vector",
       kNumbers,
       multiply,
       any_rank_product,
       {{{{4}}, {{4, 3}}}, {{{3, 4}}, {{4}}}},
       true,
       {"", "weft", "cublaslt"}},
      {"matmul/batched",
       kNumbers,
       multiply,
       any_rank_product,
       {{{{2, 3, 4}}, {{4, 2}}}, {{{2, 3, 4}}, {{2, 4, 2}}}, {{{3, 2}}, {{2, 2, 3}}}, {{{2, 1, 2, 3}}, {{3, 3, 2}}}},
       true,
       kLibraries},
      {"matmul/thin", kNumbers, multiply, any_rank_product, {{{{5}}, {{5}}}, {{{2, 0}}, {{0, 3}}}}},
      {"linear",
       kNumbers,
       [](const Tensors& x) { return linear(x[0], x[1], x.size() > 2 ? x[2] : Tensor()); },
       affine,
       {{{{3, 4}}, {{5, 4}}, {{5}}}, {{{2, 2, 3}}, {{4, 3}}, {{4}}}, {{{2, 4}}, {{3, 4}}}},
       true,
       kLibraries},
      {"outer",
       kEverything,
       [](const Tensors& x) { return outer(x[0], x[1]); },
       [](const Arrays& x) { return Array({3, 4}, [&](I i) { return x[0][{i[0]}] * x[1][i]; }); },
       {{{{3}}, {{4}}}}},
      {"trace",
       kEverything,
       [](const Tensors& x) { return trace(x[0]); },
       [](const Arrays& x) { return Array({}, [&](I) { return x[0][{0, 0}] + x[0][{1, 1}]; }); },
       {{{{2, 3}}}}},
      {"einsum",
       kNumbers,
       [](const Tensors& x) { return einsum("...ij,jjk,kl->l...i", x); },
       [](const Arrays& x) {
         return Array({2, 2, 2}, [&](I i) {
           Complex sum;
           for_each_index({3, 2}, [&](I inner) {
             sum += x[0][{i[1], i[2], inner[0]}] * x[1][{inner[0], inner[0], inner[1]}] * x[2][{inner[1], i[0]}];
           });
           return sum;
         });
       },
       {{{{2, 2, 3}}, {{3, 3, 2}}, {{2, 2}}}},
       true,
       kLibraries},
  };
}

}  // namespace weft::testing
