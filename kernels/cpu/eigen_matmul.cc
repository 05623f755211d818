#include "weft/kernels/cpu/eigen_gemm.h"
#include "weft/kernels/cpu/isa.h"
#include "weft/kernels/cpu/parallel.h"
#include "weft/kernels/matmul.h"
#include "weft/kernels/schedule.h"

namespace weft::kernels::cpu {
namespace {

// Cuts each result into panels, one per task.
class EigenMatmul final : public Executable {
 public:
  explicit EigenMatmul(const Signature& signature)
      : a_(signature.inputs[0].layout),
        b_(signature.inputs[1].layout),
        dtype_(signature.outputs[0].dtype),
        panel_(a_.count * a_.rows * b_.cols >= kManyPanels * 384 * 384 ? 384 : 96) {}

  std::string_view backend() const override { return "eigen"; }

  void launch(const Launch& launch) const override {
    const int64_t down = ceil_div(a_.rows, panel_), across = ceil_div(b_.cols, panel_);
    const int64_t work = std::min(a_.rows, panel_) * std::min(b_.cols, panel_) * a_.cols / 4;
    parallel_for(a_.count * down * across, work, [&](int64_t first, int64_t last) {
      for (int64_t task = first; task < last; ++task) {
        multiply_panel(launch, task / (down * across), task / across % down * panel_, task % across * panel_);
      }
    });
  }

 private:
  static constexpr int64_t kManyPanels = 24;

  GemmOperand part(const MatrixBatch& m, void* data, int64_t index, int64_t row, int64_t col) const {
    const int64_t offset = index * m.batch_stride + (m.is_row_major ? row * m.leading + col : col * m.leading + row);
    return {static_cast<std::byte*>(data) + offset * itemsize(dtype_), m.leading, m.is_row_major};
  }

  void multiply_panel(const Launch& launch, int64_t index, int64_t row, int64_t col) const {
    std::byte* out = launch.operand<std::byte>(3) + ((index * a_.rows + row) * b_.cols + col) * itemsize(dtype_);
    for_host_isa(baseline::gemm, avx2::gemm, avx512::gemm)({dtype_,
                                                            std::min(panel_, a_.rows - row),
                                                            std::min(panel_, b_.cols - col),
                                                            a_.cols,
                                                            part(a_, launch.data[0], index, row, 0),
                                                            part(b_, launch.data[1], index, 0, col),
                                                            {out, b_.cols, true}});
  }

  MatrixBatch a_, b_;
  DType dtype_;
  int64_t panel_;
};

}  // namespace

std::unique_ptr<Executable> prepare_eigen_matmul(const Signature& signature) {
  return std::make_unique<EigenMatmul>(signature);
}

}  // namespace weft::kernels::cpu
