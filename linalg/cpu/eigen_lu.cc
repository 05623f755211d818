#include <Eigen/LU>
#include <numeric>

#include "weft/kernels/cpu/parallel.h"
#include "weft/linalg/lu_backends.h"

namespace weft::linalg::cpu {
namespace {

// The successive swaps that take each row i to destinations[i].
void write_swaps(const Eigen::VectorXi& destinations, int32_t* pivots) {
  const auto n = static_cast<int>(destinations.size());
  std::vector<int> wanted_at(n), row_at(n), place_of(n);
  for (int row = 0; row < n; ++row) wanted_at[destinations[row]] = row;
  std::iota(row_at.begin(), row_at.end(), 0);
  std::iota(place_of.begin(), place_of.end(), 0);
  for (int place = 0; place < n; ++place) {
    const int from = place_of[wanted_at[place]];
    pivots[place] = from + 1;
    row_at[from] = row_at[place];
    place_of[row_at[from]] = from;
  }
}

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

// LAPACK and cuSOLVER rank complex pivots by |re| + |im|, but Eigen's LU by magnitude, which gives other factors.
// This factors `count` columns from `first` on, by halves so that most of the work is matrix products.
template <class T>
void factor_complex(Eigen::Map<Matrix<T>>& a, int64_t first, int64_t count, int32_t* pivots) {
  if (count == 1) {
    auto column = a.col(first).tail(a.rows() - first);
    Eigen::Index largest = 0;
    (column.real().cwiseAbs() + column.imag().cwiseAbs()).maxCoeff(&largest);
    pivots[first] = static_cast<int32_t>(first + largest + 1);
    if (largest > 0) a.row(first).swap(a.row(first + largest));
    const T pivot = column[0];
    if (pivot == T(0)) return;
    for (T& element : column.tail(column.size() - 1)) element /= pivot;
    return;
  }
  const int64_t left = count / 2, right = count - left, middle = first + left, below = a.rows() - middle;
  factor_complex(a, first, left, pivots);
  auto upper = a.block(first, middle, left, right);
  a.block(first, first, left, left).template triangularView<Eigen::UnitLower>().solveInPlace(upper);
  a.block(middle, middle, below, right).noalias() -= a.block(middle, first, below, left) * upper;
  factor_complex(a, middle, right, pivots);
}

template <class T>
class EigenLu final : public Executable {
 public:
  explicit EigenLu(const Signature& signature)
      : n_(signature.inputs[0].sizes().back()), count_(signature.outputs[2].sizes().product()) {}

  std::string_view backend() const override { return "eigen"; }

  void launch(const Launch& launch) const override {
    kernels::cpu::parallel_for(count_, n_ * n_ * n_ + 256, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        Eigen::Map<Matrix<T>> matrix(launch.operand<T>(1) + i * n_ * n_, n_, n_);
        int32_t* pivots = launch.operand<int32_t>(2) + i * n_;
        if constexpr (Eigen::NumTraits<T>::IsComplex) {
          factor_complex(matrix, 0, n_, pivots);
        } else {
          const Eigen::PartialPivLU<Eigen::Ref<Matrix<T>>> in_place(matrix);
          write_swaps(in_place.permutationP().indices(), pivots);
        }
        int32_t& info = launch.operand<int32_t>(3)[i] = 0;
        for (int64_t k = n_; k > 0; --k) info = matrix(k - 1, k - 1) == T(0) ? static_cast<int32_t>(k) : info;
      }
    });
  }

 private:
  int64_t n_, count_;
};

}  // namespace

std::unique_ptr<Executable> prepare_eigen_lu(const Signature& signature) {
  switch (signature.inputs[0].dtype) {
    case kFloat32: return std::make_unique<EigenLu<float>>(signature);
    case kFloat64: return std::make_unique<EigenLu<double>>(signature);
    case kComplex64: return std::make_unique<EigenLu<std::complex<float>>>(signature);
    default: return std::make_unique<EigenLu<std::complex<double>>>(signature);
  }
}

}  // namespace weft::linalg::cpu
