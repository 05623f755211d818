#include <cublasLt.h>

#include <array>
#include <format>
#include <mutex>

#include "weft/core/cuda/runtime.h"
#include "weft/kernels/cuda/data_type.h"
#include "weft/kernels/cuda/matmul.h"
#include "weft/kernels/matmul.h"
#include "weft/kernels/op.h"

namespace weft::kernels::cuda {
namespace {

constexpr uint64_t kMostWorkspaceBytes = 32 << 20;

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("matmul", "cuBLASLt failed: ", cublasLtGetStatusString(status));
}

// Threads may use it at once.
struct Handle {
  explicit Handle(Stream /*stream*/) { check(cublasLtCreate(&handle)); }

  cublasLtHandle_t handle = nullptr;
};

template <class Descriptor, class Attribute, class Value>
void set(cublasStatus_t (*setter)(Descriptor*, Attribute, const void*, size_t), Descriptor& descriptor,
         Attribute attribute, const Value& value) {
  check(setter(&descriptor, attribute, static_cast<const void*>(&value), sizeof value));
}

// cuBLASLt is column-major, so it sees each row-major matrix transposed, and computes out' = b' a'.
cublasLtMatrixLayoutOpaque_t layout_of(const OperandSpec& operand) {
  const MatrixBatch m(operand.layout);
  cublasLtMatrixLayoutOpaque_t layout{};
  check(cublasLtMatrixLayoutInit(&layout, data_type(operand.dtype), m.is_row_major ? m.cols : m.rows,
                                 m.is_row_major ? m.rows : m.cols, m.leading));
  set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(m.count));
  set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, m.batch_stride);
  return layout;
}

int32_t operation_on(const OperandSpec& operand) {
  return MatrixBatch(operand.layout).is_row_major ? CUBLAS_OP_N : CUBLAS_OP_T;
}

uint32_t alignment_of(const OperandSpec& operand) {
  const int64_t offsets = MatrixBatch(operand.layout).batch_stride * itemsize(operand.dtype) | operand.alignment;
  return static_cast<uint32_t>(offsets & -offsets);
}

cublasComputeType_t precision_for(DType dtype, bool tf32) {
  if (real_type(dtype) == kFloat64) return CUBLAS_COMPUTE_64F;
  return tf32 && !is_half(dtype) ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

class CublasLtMatmul final : public Executable {
 public:
  explicit CublasLtMatmul(const Signature& signature)
      : handle_(weft::cuda::for_stream<Handle>(Stream::current(signature.device)).handle),
        a_(layout_of(signature.inputs[0])),
        b_(layout_of(signature.inputs[1])),
        out_(layout_of(signature.outputs[0])) {
    const OperandSpec &a = signature.inputs[0], &b = signature.inputs[1], &bias = signature.inputs[2],
                      &out = signature.outputs[0];
    const DType scale_type = compute_type(out.dtype);
    Scalar(1).write(scale_type, one_.data());
    check(
        cublasLtMatmulDescInit(&operation_, precision_for(out.dtype, signature.settings.tf32), data_type(scale_type)));
    set(cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_TRANSA, operation_on(b));
    set(cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_TRANSB, operation_on(a));
    if (bias.defined) {
      set(cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      // The heuristic reads the bias's alignment off this pointer.
      set(cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
          static_cast<uintptr_t>(bias.alignment));
    }
  }

  // Copies of this product with each of the heuristic's first algorithms.
  Candidates suggestions(const Signature& signature, size_t listed, size_t wanted) {
    const OperandSpec &a = signature.inputs[0], &b = signature.inputs[1], &out = signature.outputs[0];
    cublasLtMatmulPreferenceOpaque_t wishes{};
    check(cublasLtMatmulPreferenceInit(&wishes));
    const auto wish = [&](auto attribute, auto value) {
      set(cublasLtMatmulPreferenceSetAttribute, wishes, attribute, value);
    };
    wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspaceBytes);
    // Partial products must not be rounded to a half type before they are added.
    wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         static_cast<uint32_t>(is_half(out.dtype) ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
                                                  : CUBLASLT_REDUCTION_SCHEME_MASK));
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(b));
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(a));
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(out));
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(out));
    const weft::cuda::DeviceGuard guard(signature.device);
    std::vector<cublasLtMatmulHeuristicResult_t> results(listed);
    int found = 0;
    check(cublasLtMatmulAlgoGetHeuristic(handle_, &operation_, &b_, &a_, &out_, &out_, &wishes,
                                         static_cast<int>(results.size()), results.data(), &found));
    if (found == 0) fail("matmul", "cuBLASLt has no kernel for ", out.dtype, " shapes ", a.sizes(), " and ", b.sizes());
    Candidates candidates;
    for (const auto& result : std::span(results).first(std::min<size_t>(found, wanted))) {
      choice_ = result;
      candidates.push_back(std::make_unique<CublasLtMatmul>(*this));
    }
    return candidates;
  }

  std::string_view backend() const override { return "cublaslt"; }
  std::string source() const override {
    std::string text = "// cuBLASLt algorithm";
    for (const uint64_t word : choice_.algo.data) text += std::format(" {:x}", word);
    return text + '\n';
  }
  size_t workspace_bytes() const override { return choice_.workspaceSize; }

  void launch(const Launch& launch) const override {
    // Copies, because cuBLASLt takes them as mutable and threads share this object.
    auto operation = operation_;
    auto a = a_, b = b_, out = out_;
    if (launch.data[2] != nullptr)
      set(cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, launch.data[2]);
    const weft::cuda::DeviceGuard guard(launch.stream.device());
    check(cublasLtMatmul(handle_, &operation, one_.data(), launch.data[1], &b, launch.data[0], &a, zero_.data(),
                         launch.data[3], &out, launch.data[3], &out, &choice_.algo, launch.workspace,
                         choice_.workspaceSize, weft::cuda::native(launch.stream)));
  }

 private:
  cublasLtHandle_t handle_;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtMatrixLayoutOpaque_t a_, b_, out_;
  cublasLtMatmulHeuristicResult_t choice_{};
  alignas(16) std::array<double, 2> one_{}, zero_{};
};

}  // namespace

size_t cublaslt_version() { return cublasLtGetVersion(); }

Candidates cublaslt_matmuls(const Signature& signature, size_t listed, size_t wanted) {
  // Asked from several threads at once, the heuristic gives different lists from run to run.
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return CublasLtMatmul(signature).suggestions(signature, listed, wanted);
}

}  // namespace weft::kernels::cuda
