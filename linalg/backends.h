#pragma once

// The primitives that each device implements. No operand is empty, and unless a comment says otherwise, matrices are
// dense batches of column-major ones. An operand that is both an input and an output is overwritten.

#include "weft/core/primitive.h"
#include "weft/kernels/matmul.h"

namespace weft::linalg {

// An operand's matrices, whose batch dimensions may have any strides.
class Matrices : public kernels::MatrixBatch {
 public:
  explicit Matrices(const Layout& layout);

  // Of a matrix's first element from the operand's, in elements.
  int64_t offset(int64_t number) const;

 private:
  Layout batch_;
};

// cuSOLVER's batched SVD takes at most this many rows, and always writes a square U.
inline constexpr int64_t kMostBatchedSvdRows = 32;

using Prepare = std::unique_ptr<Executable>(const Signature&);

// lu:         a -> a, pivots, info. Without pivots, no rows are swapped.
// row_order:  pivots -> order, as permute_rows() describes. Attribute: whether to invert it.
// triangular: a, x -> x. a's matrices are row- or column-major, and x's row-major. Attributes: upper, unit diagonal.
// cholesky:   a -> a, info. The upper triangle is scratch.
// reflectors: a -> a, tau, as LAPACK's geqrf leaves them.
// eigh:       a -> a, values, info. a is Hermitian and finite. Attribute: whether to replace it by its eigenvectors.
// svd:        a -> a, s, u, v, info. a is finite and not wide. Attribute: whether u and v are more than scratch.
namespace cpu {
Prepare prepare_lu, prepare_row_order, prepare_triangular, prepare_cholesky, prepare_reflectors, prepare_eigh,
    prepare_svd;
}

namespace cuda {
Prepare prepare_lu, prepare_row_order, prepare_triangular, prepare_cholesky, prepare_reflectors, prepare_eigh,
    prepare_svd;
}

}  // namespace weft::linalg
