// QR, eigenvalues and the SVD. Eigen's solvers take long to compile, so they share one file, and single precision is
// computed in double.

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "weft/linalg/backends.h"
#include "weft/linalg/cpu/block.h"

namespace weft::linalg::cpu {
namespace {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
template <class T>
using Wide = std::conditional_t<Eigen::NumTraits<T>::IsComplex, std::complex<double>, double>;
template <class T>
using Real = Eigen::NumTraits<T>::Real;

template <class T>
Matrix<Wide<T>> read(const Launch& launch, int64_t number, const Matrices& a) {
  Matrix<Wide<T>> matrix(a.rows, a.cols);
  std::copy_n(launch.operand<T>(0) + number * matrix.size(), matrix.size(), matrix.data());
  return matrix;
}

template <class T, class Dense>
void write(const Launch& launch, size_t operand, int64_t number, const Dense& values) {
  std::transform(values.data(), values.data() + values.size(), launch.operand<T>(operand) + number * values.size(),
                 [](const auto& value) { return static_cast<T>(value); });
}

// Eigen's favoured form would be compiled once for each choice of vectors.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
template <class T>
Eigen::BDCSVD<Matrix<T>> decompose(const Matrix<T>& a, unsigned vectors) {
  return {a, vectors};
}
#pragma GCC diagnostic pop

// Calls body(T(), launch, i, matrix i in double precision).
template <class Body>
std::unique_ptr<Executable> for_each_widened(const Signature& signature, const Body& body) {
  const Matrices a(signature.inputs[0].layout);
  return with_element_type<std::complex>(signature, [&]<class T>(T) {
    return for_each_matrix(a.count, 8 * a.rows * a.cols * std::min(a.rows, a.cols),
                           [=](const Launch& launch, int64_t i) { body(T(), launch, i, read<T>(launch, i, a)); });
  });
}

}  // namespace

std::unique_ptr<Executable> prepare_reflectors(const Signature& signature) {
  return for_each_widened(signature, []<class T>(T, const Launch& launch, int64_t i, const Matrix<Wide<T>>& a) {
    const Eigen::HouseholderQR<Matrix<Wide<T>>> qr(a);
    write<T>(launch, 1, i, qr.matrixQR());
    write<T>(launch, 2, i, qr.hCoeffs().conjugate().eval());
  });
}

std::unique_ptr<Executable> prepare_eigh(const Signature& signature) {
  const bool has_vectors = signature.attributes[0] != 0;
  return for_each_widened(signature, [=]<class T>(T, const Launch& launch, int64_t i, const Matrix<Wide<T>>& a) {
    const Eigen::SelfAdjointEigenSolver<Matrix<Wide<T>>> solver(
        a, has_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    if (has_vectors) write<T>(launch, 1, i, solver.eigenvectors());
    write<Real<T>>(launch, 2, i, solver.eigenvalues());
    launch.operand<int32_t>(3)[i] = solver.info() == Eigen::Success ? 0 : 1;
  });
}

std::unique_ptr<Executable> prepare_svd(const Signature& signature) {
  const Matrices u(signature.outputs[2].layout);
  const unsigned left = u.cols == u.rows ? Eigen::ComputeFullU : Eigen::ComputeThinU;
  const unsigned vectors = signature.attributes[0] != 0 ? left | Eigen::ComputeThinV : 0;
  return for_each_widened(signature, [=]<class T>(T, const Launch& launch, int64_t i, const Matrix<Wide<T>>& a) {
    const auto solver = decompose(a, vectors);
    write<Real<T>>(launch, 2, i, solver.singularValues());
    if (vectors != 0) {
      write<T>(launch, 3, i, solver.matrixU());
      write<T>(launch, 4, i, solver.matrixV());
    }
    launch.operand<int32_t>(5)[i] = solver.info() == Eigen::Success ? 0 : 1;
  });
}

}  // namespace weft::linalg::cpu
