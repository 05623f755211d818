#pragma once

#include <optional>

#include "weft/core/tensor.h"

namespace weft::nn {

// The rows of `table` that `indices` name, along a new last dimension. Row `padding_idx` gets no gradient. An index out
// of range is an error, as in weft/ops/indexing.h.
Tensor embedding(const Tensor& indices, const Tensor& table, std::optional<int64_t> padding_idx = {});

}  // namespace weft::nn
