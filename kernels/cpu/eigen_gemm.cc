#include "weft/kernels/cpu/eigen_gemm.h"

#include <Eigen/Core>

namespace weft::kernels::cpu::WEFT_ISA {
namespace {

template <class T, int kOrder>
auto matrix(const GemmOperand& operand, int64_t rows, int64_t cols) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, kOrder>;
  return Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(static_cast<T*>(operand.data), rows, cols,
                                                     Eigen::OuterStride<>(operand.leading));
}

template <class T>
void multiply(const Gemm& p) {
  const auto times_b = [&](const auto& a) {
    auto out = matrix<T, Eigen::RowMajor>(p.out, p.rows, p.cols);
    if (p.b.is_row_major) {
      out.noalias() = a * matrix<T, Eigen::RowMajor>(p.b, p.inner, p.cols);
    } else {
      out.noalias() = a * matrix<T, Eigen::ColMajor>(p.b, p.inner, p.cols);
    }
  };
  p.a.is_row_major ? times_b(matrix<T, Eigen::RowMajor>(p.a, p.rows, p.inner))
                   : times_b(matrix<T, Eigen::ColMajor>(p.a, p.rows, p.inner));
}

}  // namespace

void gemm(const Gemm& problem) {
  if (problem.dtype == kFloat64) return multiply<double>(problem);
  problem.dtype == kComplex64 ? multiply<std::complex<float>>(problem) : multiply<std::complex<double>>(problem);
}

}  // namespace weft::kernels::cpu::WEFT_ISA
