// Choosing a GPU's kernel for a product. Eager mode takes cuBLASLt's first suggestion, and a plan times several.

#include "weft/kernels/cuda/matmul.h"

#include <format>

#include "weft/core/error.h"
#include "weft/kernels/cuda/hand_written.h"
#include "weft/kernels/formula.h"
#include "weft/kernels/gemm_shape.h"
#include "weft/kernels/matmul.h"
#include "weft/kernels/schedule.h"
#include "weft/kernels/small_gemm_source.h"

namespace weft::kernels::cuda {
namespace {

constexpr size_t kMostFromLibrary = 10;
constexpr std::array kWarpCounts = {4, 8};

bool has_relu(const Signature& signature) { return !signature.attributes.empty(); }

bool is_packed(const OperandSpec& operand) {
  const MatrixBatch m(operand.layout);
  return operand.alignment == kMaxAlignment &&
         (m.leading | m.batch_stride | (m.is_row_major ? m.cols : m.rows)) % 4 == 0;
}

constexpr Formula kRelu("relu", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  b.store(0, maximum(b.load(0), 0));
});

// A kernel of our own, because cuBLASLt does not promise that its ReLU passes on a NaN.
class ThenRelu final : public Executable {
 public:
  ThenRelu(std::unique_ptr<Executable> product, const Signature& signature)
      : product_(std::move(product)), relu_(kRelu.prepare({signature.device, signature.outputs, signature.outputs})) {}

  std::string_view backend() const override { return product_->backend(); }
  std::string source() const override { return product_->source() + relu_->source(); }
  size_t workspace_bytes() const override { return product_->workspace_bytes(); }
  void launch(const Launch& launch) const override {
    product_->launch(launch);
    relu_->launch({std::array{launch.data.back(), launch.data.back()}, {}, nullptr, launch.stream});
  }

 private:
  std::unique_ptr<Executable> product_, relu_;
};

}  // namespace

std::unique_ptr<Executable> small_gemm(const Signature& signature, int warps) {
  constexpr int64_t kTile = 32;
  const MatrixBatch a(signature.inputs[0].layout), b(signature.inputs[1].layout);
  const std::string function =
      std::format("small_gemm<{}, {}, {}, {}, {}, {}>", warps, a.is_row_major, !b.is_row_major,
                  is_packed(signature.inputs[0]), is_packed(signature.inputs[1]), has_relu(signature));
  const GemmShape shape{static_cast<int>(a.rows),
                        static_cast<int>(b.cols),
                        static_cast<int>(a.cols),
                        a.leading,
                        b.leading,
                        a.batch_stride,
                        b.batch_stride};
  return prepare_kernel(signature,
                        {embedded::kSmallGemm, function, "GemmShape",
                         a.count * ceil_div(a.rows, kTile) * ceil_div(b.cols, kTile), 32 * warps},
                        shape);
}

std::unique_ptr<Executable> prepare_matmul(const Signature& signature) {
  if (!signature.is_planned) return std::move(cublaslt_matmuls(signature, 1, 1)[0]);
  const bool tries_ours = suits_small_gemm(signature);
  return fastest_candidate(concat("matmul ", tries_ours, " cublaslt ", cublaslt_version()), signature,
                           kMostFromLibrary + kWarpCounts.size(), [&](size_t wanted) {
                             Candidates candidates = cublaslt_matmuls(signature, kMostFromLibrary, wanted);
                             for (auto& candidate : candidates) {
                               if (has_relu(signature))
                                 candidate = std::make_unique<ThenRelu>(std::move(candidate), signature);
                             }
                             for (const int warps : kWarpCounts) {
                               if (tries_ours && candidates.size() < wanted)
                                 candidates.push_back(small_gemm(signature, warps));
                             }
                             return candidates;
                           });
}

}  // namespace weft::kernels::cuda
