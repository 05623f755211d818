#include "weft/linalg/spectral.h"

#include "weft/linalg/backends.h"
#include "weft/linalg/matrices.h"

namespace weft::linalg {
namespace {

constexpr PerDevice kEigh("eigh", cpu::prepare_eigh, WEFT_IF_CUDA(cuda::prepare_eigh));
constexpr PerDevice kSvd("svd", cpu::prepare_svd, WEFT_IF_CUDA(cuda::prepare_svd));

// Stores matrices that are safe to iterate on, and the scale of each. A scale of 0 or NaN goes with the identity.
void store_tamed(Builder& b, const Expr& x) {
  const Expr scale = scale_of(x);
  b.store(0, where(scale > 0, x / scale, cast(row_index(b) == column_index(b), x.dtype())));
  b.store_kept(1, scale);
}

constexpr Formula kTame("tame", [](Builder& b) {
  iterate_over_input(b, 2);
  store_tamed(b, b.load(0));
});

// From the matrices and their transposes. The attribute says whether the upper triangle holds the values.
constexpr Formula kTameHermitian("tame_hermitian", [](Builder& b) {
  iterate_over_input(b, 2);
  const Expr row = row_index(b), column = column_index(b), given = b.load(0);
  const Expr mirrored = where(b.attribute(0) != 0 ? row < column : row > column, given, conj(b.load(1)));
  store_tamed(b, where(row == column, real(given), mirrored));
});

// Inputs: a result, then the scales and the infos. The attribute says whether the result scales with the matrix.
constexpr Formula kRestore("restore", [](Builder& b) {
  iterate_over_input(b);
  const auto per_matrix = [&](int input) {
    const Shape& strides = b.input(input).strides();
    return b.load(input, strides + Shape::filled(b.sizes().size() - strides.size(), 0));
  };
  const Expr result = b.load(0), scale = per_matrix(1);
  b.store(0, where(isnan(scale) | (per_matrix(2) != 0), kernels::kNaN, b.attribute(0) != 0 ? result * scale : result));
});

// The tensors that either iteration needs, for matrices that are not wide.
struct Iteration {
  Iteration(const char* op, const Tensor& a)
      : matrices(allocate_column_major(op, a, a.size(-2), a.size(-1))),
        raw_values(allocate_per_matrix(op, a, {a.size(-1)}, real_type(a.dtype()))),
        scales(allocate_per_matrix(op, a, {}, real_type(a.dtype()))),
        info(allocate_per_matrix(op, a, {}, kInt32)) {}

  Tensor restored(const Tensor& raw, bool is_scaled = false) const {
    Tensor out = allocate_like(raw, raw.dtype());
    submit({kRestore, {raw, scales, info}, {out}, {is_scaled}});
    return out;
  }
  Tensor values() const { return restored(raw_values, /*is_scaled=*/true); }

  Tensor matrices, raw_values, scales, info;
};

Tensor skew(const Tensor& x) { return x - adjoint(x); }

// x[i][j] / (values[j] - values[i]), and 0 on the diagonal.
Tensor over_gaps(const Tensor& x, const Tensor& values) {
  const Tensor on_diagonal = eye(values.size(-1), {kBool, values.device()});
  return where(on_diagonal, 0, x / where(on_diagonal, 1, values.unsqueeze(-2) - values.unsqueeze(-1)));
}

Tensor eigh_gradient(const Tensor& values, const Tensor& vectors, const Backward& backward) {
  const Tensor vectors_h = adjoint(vectors);
  Tensor left = vectors * grad_or_zeros(backward, 0, values).unsqueeze(-2);
  if (backward.grad(1).defined())
    left = left + product(vectors, over_gaps(0.5 * skew(product(vectors_h, backward.grad(1))), values));
  return product(left, vectors_h);
}

Eigenpairs eigenpairs(const char* op, const Tensor& a, Triangle uplo, bool wants_vectors) {
  check_square(op, a);
  const bool is_tracked = autograd::tracks({a}), has_vectors = wants_vectors || is_tracked;
  const Iteration work(op, a);
  Eigenpairs out{work.raw_values, work.matrices};
  if (a.numel() > 0) {
    const Tensor transposed = a.detach().mT();
    submit({kTameHermitian, {a, transposed}, {work.matrices, work.scales}, {uplo == Triangle::kUpper}});
    submit({kEigh, {work.matrices}, {work.matrices, work.raw_values, work.info}, {has_vectors}});
    out = {work.values(), has_vectors ? work.restored(work.matrices) : Tensor()};
  }
  if (!is_tracked) return out;
  autograd::record(op, {out.eigenvalues, out.eigenvectors}, {a},
                   [values = Saved::output(out.eigenvalues), vectors = Saved::output(out.eigenvectors, 1)](
                       Backward& backward) { backward.give(0, eigh_gradient(*values, *vectors, backward)); });
  return out;
}

// For matrices that are not wide.
Tensor svd_gradient(const Tensor& whole_u, const Tensor& s, const Tensor& vh, const Backward& backward) {
  const int64_t n = s.size(-1);
  const Tensor u = whole_u.narrow(-1, 0, n), across = s.unsqueeze(-2);
  Tensor left = u * grad_or_zeros(backward, 1, s).unsqueeze(-2);
  // Dividing by the gaps and the sums in turn avoids squares, which could overflow.
  const auto turned = [&](const Tensor& rotation, const Tensor& weights) {
    const Tensor sums = across + s.unsqueeze(-1);
    return over_gaps(rotation * (weights / where(sums == 0, 1, sums)), s);
  };
  if (backward.grad(0).defined()) {
    const Tensor grad_u = backward.grad(0).narrow(-1, 0, n), within = product(adjoint(u), grad_u);
    const Tensor rotation = skew(within);
    left = left + product(u, turned(rotation, across));
    if (is_complex(u.dtype())) left = left + u * (diagonal_of(rotation) / (2 * s)).unsqueeze(-2);
    if (u.size(-2) > n) left = left + (grad_u - product(u, within)) / across;
  }
  if (backward.grad(2).defined())
    left = left + product(u, turned(skew(product(vh, adjoint(backward.grad(2)))), s.unsqueeze(-1)));
  return product(left, vh);
}

SvdFactors tall_svd(const char* op, const Tensor& a, bool full, bool has_vectors) {
  const int64_t rows = a.size(-2), cols = a.size(-1), kept = full ? rows : cols;
  const Iteration work(op, a);
  if (a.numel() == 0) {
    return {eye(rows, kept, a.options()).expand(batch_of(a) + Shape{rows, kept}).clone(), work.raw_values,
            allocate_column_major(op, a, cols, cols)};
  }
  const bool is_square_u = a.device().is_cuda() && rows <= kMostBatchedSvdRows;
  const Tensor u = allocate_column_major(op, a, rows, is_square_u ? rows : kept);
  const Tensor v = allocate_column_major(op, a, cols, cols);
  submit({kTame, {a}, {work.matrices, work.scales}});
  submit({kSvd, {work.matrices}, {work.matrices, work.raw_values, u, v, work.info}, {has_vectors}});
  if (!has_vectors) return {.s = work.values()};
  return {work.restored(u.narrow(-1, 0, kept)), work.values(), work.restored(adjoint(v))};
}

SvdFactors singular_triples(const char* op, const Tensor& a, bool full, bool wants_vectors) {
  check_matrices(op, a);
  if (a.size(-2) < a.size(-1)) {
    const auto [u, s, vh] = singular_triples(op, a.mT(), full, wants_vectors);
    return wants_vectors ? SvdFactors{vh.mT(), s, u.mT()} : SvdFactors{.s = s};
  }
  const bool is_tracked = autograd::tracks({a});
  SvdFactors out = tall_svd(op, a, full, wants_vectors || is_tracked);
  if (!is_tracked) return out;
  autograd::record(op, {out.u, out.s, out.vh}, {a},
                   [u = Saved::output(out.u), s = Saved::output(out.s, 1), vh = Saved::output(out.vh, 2)](
                       Backward& backward) { backward.give(0, svd_gradient(*u, *s, *vh, backward)); });
  return out;
}

}  // namespace

Eigenpairs eigh(const Tensor& a, Triangle uplo) { return eigenpairs("eigh", a, uplo, /*wants_vectors=*/true); }

Tensor eigvalsh(const Tensor& a, Triangle uplo) {
  return eigenpairs("eigvalsh", a, uplo, /*wants_vectors=*/false).eigenvalues;
}

SvdFactors svd(const Tensor& a, bool full_matrices) {
  return singular_triples("svd", a, full_matrices, /*wants_vectors=*/true);
}

Tensor svdvals(const Tensor& a) { return singular_triples("svdvals", a, /*full=*/false, /*wants_vectors=*/false).s; }

}  // namespace weft::linalg
