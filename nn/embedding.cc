#include "weft/nn/embedding.h"

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/ops/lookup.h"
#include "weft/ops/pointwise.h"

namespace weft::nn {

Tensor embedding(const Tensor& indices, const Tensor& table, std::optional<int64_t> padding_idx) {
  constexpr const char* kOp = "embedding";
  check_index(kOp, table, indices);
  if (table.dim() != 2) fail(kOp, "the table must be a matrix, but has shape ", table.sizes());
  const int64_t rows = table.size(0);
  if (padding_idx && (*padding_idx < -rows || *padding_idx >= rows))
    fail(kOp, "padding_idx ", *padding_idx, " is out of range for ", rows, " rows");
  const Tensor chosen = indices.unsqueeze(-1);
  Tensor out = take(table, {kOp,
                            indices.sizes() + Shape{table.size(1)},
                            Shape::filled(indices.dim(), Lookup::kNoDim) + Shape{1},
                            {0},
                            {chosen}});
  if (!padding_idx || !autograd::tracks({table})) return out;
  return where(chosen == (*padding_idx + rows) % rows, out.detach(), out);
}

}  // namespace weft::nn
