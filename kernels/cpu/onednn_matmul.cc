#include <algorithm>
#include <utility>

#include "weft/kernels/cpu/onednn.h"
#include "weft/kernels/matmul.h"

namespace weft::kernels::cpu {
namespace {

dnnl::memory::desc describe_batch(const OperandSpec& operand, bool may_broadcast) {
  const MatrixBatch m(operand.layout);
  const int64_t matrix = m.leading * (m.is_row_major ? m.rows : m.cols);
  const int64_t count = may_broadcast && m.batch_stride == 0 ? 1 : m.count;
  return describe(
      operand.dtype, {count, m.rows, m.cols},
      {count == 1 ? matrix : m.batch_stride, m.is_row_major ? m.leading : 1, m.is_row_major ? 1 : m.leading});
}

// oneDNN reads a row-major float32 b where it lies, at half its speed once b outgrows the cache.
bool is_worth_packing(const Signature& signature) {
  constexpr int64_t kLeastRows = 512, kLeastElements = 1 << 20;
  const MatrixBatch a(signature.inputs[0].layout), b(signature.inputs[1].layout);
  return signature.inputs[1].dtype == kFloat32 && b.count == 1 && b.is_row_major && a.rows >= kLeastRows &&
         b.rows * b.cols >= kLeastElements;
}

// oneDNN's BLAS function. It starts several microseconds sooner than a primitive, and has kernels for vectors.
class Sgemm final : public Executable {
 public:
  explicit Sgemm(const Signature& signature)
      : a_(signature.inputs[0].layout), b_(signature.inputs[1].layout), has_bias_(signature.inputs[2].defined) {
    make_threads_fork_safe();
  }

  // A primitive is faster for the rest, and shares a batch among threads.
  static bool suits(const Signature& signature) {
    constexpr int64_t kMostMultiplications = 1 << 18, kMostMatrices = 4;
    const MatrixBatch a(signature.inputs[0].layout), b(signature.inputs[1].layout);
    const bool is_small = a.count <= kMostMatrices && a.count * a.rows * b.cols <= kMostMultiplications / a.cols;
    const bool is_by_vector = a.count == 1 && std::min(a.rows, b.cols) == 1;
    return signature.outputs[0].dtype == kFloat32 && (is_small || is_by_vector);
  }

  std::string_view backend() const override { return "onednn"; }

  void launch(const Launch& launch) const override {
    const ThreadCountGuard threads;
    const int64_t rows = a_.rows, cols = b_.cols;
    for (int64_t index = 0; index < a_.count; ++index) {
      float* out = launch.operand<float>(3) + index * rows * cols;
      for (int64_t row = 0; has_bias_ && row < rows; ++row)
        std::copy_n(launch.operand<float>(2), cols, out + row * cols);
      const dnnl::status status =
          dnnl::sgemm(a_.is_row_major ? 'N' : 'T', b_.is_row_major ? 'N' : 'T', rows, cols, a_.cols, 1,
                      launch.operand<float>(0) + index * a_.batch_stride, a_.leading,
                      launch.operand<float>(1) + index * b_.batch_stride, b_.leading, has_bias_ ? 1 : 0, out, cols);
      if (status != dnnl::status::success) fail("matmul", "oneDNN failed with status ", std::to_underlying(status));
    }
  }

 private:
  MatrixBatch a_, b_;
  bool has_bias_;
};

}  // namespace

std::unique_ptr<Executable> prepare_onednn_matmul(const Signature& signature) {
  if (Sgemm::suits(signature)) return std::make_unique<Sgemm>(signature);
  return with_onednn("matmul", [&] {
    const OperandSpec& out = signature.outputs[0];
    const auto a = describe_batch(signature.inputs[0], true), b = describe_batch(signature.inputs[1], true);
    const auto product = describe_batch(out, false);
    std::vector<OnednnExecutable::Argument> arguments = {{DNNL_ARG_SRC, 0, a}, {DNNL_ARG_WEIGHTS, 1, b}};
    dnnl::memory::desc bias;
    if (signature.inputs[2].defined) {
      const int64_t n = out.sizes()[2];
      bias = describe(out.dtype, {1, 1, n}, {n, n, 1});
      arguments.push_back({DNNL_ARG_BIAS, 2, bias});
    }
    arguments.push_back({DNNL_ARG_DST, 3, product});
    const dnnl::memory::desc weights = is_worth_packing(signature) ? in_any_layout(b) : b;
    const dnnl::matmul::primitive_desc description(onednn_engine(), a, weights, bias, product, shared_attributes());
    return std::make_unique<OnednnExecutable>(description, arguments);
  });
}

}  // namespace weft::kernels::cpu
