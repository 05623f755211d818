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
class EigenLu final : public Executable {
 public:
  explicit EigenLu(const Signature& signature)
      : n_(signature.inputs[0].sizes().back()), count_(signature.outputs[2].sizes().product()) {}

  std::string_view backend() const override { return "eigen"; }

  void launch(const Launch& launch) const override {
    using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
    kernels::cpu::parallel_for(count_, n_ * n_ * n_ + 256, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        Eigen::Map<Matrix> matrix(launch.operand<T>(1) + i * n_ * n_, n_, n_);
        const Eigen::PartialPivLU<Eigen::Ref<Matrix>> in_place(matrix);
        write_swaps(in_place.permutationP().indices(), launch.operand<int32_t>(2) + i * n_);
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
