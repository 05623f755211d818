#pragma once

// What linalg's functions share: argument checks, and small operations on batches of matrices.

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/rearrange.h"
#include "weft/ops/views.h"

namespace weft::linalg {

using autograd::Backward, autograd::Saved;
using kernels::Builder, kernels::Expr, kernels::Formula;

void check_matrices(const char* op, const Tensor& a);
void check_square(const char* op, const Tensor& a);
// For A X = B, or X A = B, where B holds matrices. It returns the batch shape that they broadcast to.
Shape check_system(const char* op, const Tensor& a, const Tensor& b, bool left);
// PyTorch's rule for whether a right-hand side holds vectors.
bool holds_vectors(const char* op, const Tensor& a, const Tensor& b);

// Reads one number from the device, and throws "matrix i <before> info[i] <after>" for the first info that is not 0.
void check_info(const char* op, const Tensor& info, const char* before, const char* after);
inline void check_not_singular(const char* op, const Tensor& info) {
  check_info(op, info, "is singular: pivot", "is zero");
}
// The position (from 1) of the first along the last dimension, which a formula reduces, where `holds`; or 0.
Expr first_position(Builder& b, const Expr& holds);

// What to divide the reduced values by so that their squares stay in range: the largest, or 1 if that is moderate. It
// is NaN if any is not finite.
Expr scale_of(const Expr& x);

inline Shape batch_of(const Tensor& a) { return a.sizes().slice(0, a.dim() - 2); }
inline Shape matrix_shape(const Tensor& a) { return {a.size(-2), a.size(-1)}; }
double epsilon_of(DType dtype);

// These have a's device and undefined values. The matrices have its dtype too.
Tensor allocate_column_major(const char* op, const Tensor& a, int64_t rows, int64_t cols);
Tensor allocate_per_matrix(const char* op, const Tensor& a, const Shape& sizes, DType dtype);

// A view without history, with `batch` before its last `kept` dimensions.
Tensor over_batch(const Tensor& x, const Shape& batch, int kept = 2);

// Sets the iteration space to that of the first input, with its last `reduced` dimensions reduced.
void iterate_over_input(Builder& b, int reduced = 0);
inline Expr row_index(Builder& b) { return b.index(b.sizes().size() - 2); }
inline Expr column_index(Builder& b) { return b.index(b.sizes().size() - 1); }

// The rest are differentiable.

inline Tensor adjoint(const Tensor& a) { return conj(a).mT(); }
inline Tensor diagonal_of(const Tensor& a) { return diagonal(a, 0, -2, -1); }
// The identity for each of the square matrices, as an expanded view.
inline Tensor identity_like(const Tensor& a) { return eye(a.size(-1), a.options()).expand(a.sizes()); }
// The part below the diagonal, and ones on it.
Tensor unit_lower(const Tensor& a);
// matmul at full precision, whatever Autocast and set_tf32() say.
Tensor product(const Tensor& a, const Tensor& b);
inline Tensor product(const Tensor& a, const Tensor& b, const Tensor& c) { return product(product(a, b), c); }
// The gradient of output `number`, or zeros if it had no effect.
Tensor grad_or_zeros(const Backward& backward, size_t number, const Tensor& output);

}  // namespace weft::linalg
