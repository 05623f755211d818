#include <Eigen/Core>

#include "weft/kernels/cpu/parallel.h"
#include "weft/kernels/matmul.h"
#include "weft/kernels/schedule.h"

namespace weft::kernels::cpu {
namespace {

template <class T>
class EigenMatmul final : public Executable {
 public:
  explicit EigenMatmul(const Signature& signature) : a_(signature.inputs[0].layout), b_(signature.inputs[1].layout) {}

  std::string_view backend() const override { return "eigen"; }

  void launch(const Launch& launch) const override {
    const int64_t down = ceil_div(a_.rows, kPanel), across = ceil_div(b_.cols, kPanel);
    const int64_t work = std::min(a_.rows, kPanel) * std::min(b_.cols, kPanel) * a_.cols;
    parallel_for(a_.count * down * across, work, [&](int64_t first, int64_t last) {
      for (int64_t task = first; task < last; ++task) {
        multiply_panel(launch, task / (down * across), task / across % down * kPanel, task % across * kPanel);
      }
    });
  }

 private:
  static constexpr int64_t kPanel = 192;

  template <int kOrder>
  using Matrix = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, kOrder>, 0, Eigen::OuterStride<>>;

  template <class Use>
  static void with_matrix(const MatrixBatch& m, void* data, int64_t index, const Use& use) {
    T* first = static_cast<T*>(data) + index * m.batch_stride;
    const Eigen::OuterStride<> leading(m.leading);
    m.is_row_major ? use(Matrix<Eigen::RowMajor>(first, m.rows, m.cols, leading))
                   : use(Matrix<Eigen::ColMajor>(first, m.rows, m.cols, leading));
  }

  void multiply_panel(const Launch& launch, int64_t index, int64_t row, int64_t col) const {
    const int64_t rows = std::min(kPanel, a_.rows - row), cols = std::min(kPanel, b_.cols - col);
    Matrix<Eigen::RowMajor> out(static_cast<T*>(launch.data[3]) + (index * a_.rows + row) * b_.cols + col, rows, cols,
                                Eigen::OuterStride<>(b_.cols));
    with_matrix(a_, launch.data[0], index, [&](const auto& a) {
      with_matrix(b_, launch.data[1], index, [&](const auto& b) { out.noalias() = a.middleRows(row, rows) * b.middleCols(col, cols); });
    });
  }

  MatrixBatch a_, b_;
};

}  // namespace

std::unique_ptr<Executable> prepare_eigen_matmul(const Signature& signature) {
  switch (signature.outputs[0].dtype) {
    case kFloat64: return std::make_unique<EigenMatmul<double>>(signature);
    case kComplex64: return std::make_unique<EigenMatmul<std::complex<float>>>(signature);
    default: return std::make_unique<EigenMatmul<std::complex<double>>>(signature);
  }
}

}  // namespace weft::kernels::cpu
