#pragma once

#include "weft/core/primitive.h"
#include "weft/core/tensor.h"
#include "weft/kernels/sort_key.h"

namespace weft::kernels {

struct SortedRows {
  Tensor values;
  // int64 places in the original row.
  Tensor positions;
};

// The first `kept` elements of each row of a real, non-empty, row-major matrix, in stable sorted order. NaN is the
// largest value. The results may be views of longer rows.
SortedRows sort_rows(const Tensor& rows, int64_t kept, bool descending);

// The positions that sort a non-empty, dense int64 vector. It is quick only if the values are uniformly random.
Tensor argsort_random(const Tensor& keys);

SortOrder sort_order(DType dtype, bool descending);

namespace cpu {
SortedRows sort_rows(const Tensor& rows, int64_t kept, bool descending);
}
namespace cuda {
SortedRows sort_rows(const Tensor& rows, int64_t kept, bool descending);
Tensor argsort_random(const Tensor& row);
}  // namespace cuda

}  // namespace weft::kernels
