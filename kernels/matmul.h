#pragma once

#include "weft/core/primitive.h"
#include "weft/core/tensor.h"

namespace weft::kernels {

// out[i] = a[i] @ b[i] + bias, for shapes (batch, m, k), (batch, k, n) and (n), of one dtype, into a row-major
// (batch, m, n). The bias may be undefined. A batch stride may be 0. Matrices that are row- or column-major are read
// where they are, and any others are copied first.
void matmul(const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& bias);

// Whether a plan should time Weft's own kernel for this product.
bool suits_small_gemm(const Signature& signature);
// Whether this is a product that may be faster with the attribute 1, which applies a ReLU to its result.
bool can_take_relu(const Primitive& primitive, const Signature& signature);

// A batch of matrices as BLAS libraries describe them.
struct MatrixBatch {
  explicit MatrixBatch(const Layout& layout);

  bool is_usable() const { return leading > 0; }

  int64_t count, rows, cols, batch_stride;
  bool is_row_major;
  // The distance between rows, or between columns; 0 if the matrices are neither row- nor column-major.
  int64_t leading;
};

namespace cpu {
std::unique_ptr<Executable> prepare_onednn_matmul(const Signature& signature);
std::unique_ptr<Executable> prepare_eigen_matmul(const Signature& signature);
}  // namespace cpu

namespace cuda {
std::unique_ptr<Executable> prepare_matmul(const Signature& signature);
}

}  // namespace weft::kernels
