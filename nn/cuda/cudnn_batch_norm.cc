// These are cuDNN's older calls, which alone have float64.

#include <array>
#include <utility>

#include "weft/nn/batch_norm_problem.h"
#include "weft/nn/cuda/cudnn.h"

namespace weft::nn::cuda {
namespace {

// The persistent mode is faster, but documented to overflow on some inputs.
constexpr cudnnBatchNormMode_t kMode = CUDNN_BATCHNORM_SPATIAL;

using TensorDescriptor = std::unique_ptr<cudnnTensorStruct, decltype(&cudnnDestroyTensorDescriptor)>;

TensorDescriptor new_descriptor() {
  cudnnTensorDescriptor_t descriptor = nullptr;
  check(cudnnCreateTensorDescriptor(&descriptor));
  return {descriptor, cudnnDestroyTensorDescriptor};
}

class BatchNorm final : public Executable {
 public:
  enum Pass : uint8_t { kInference, kTraining, kBackward };

  BatchNorm(const OperandSpec& x, Pass pass) : pass_(pass) {
    const Shape& sizes = x.sizes();
    if (!std::in_range<int>(sizes.product())) fail("batch_norm", "shape ", sizes, " is too large for cuDNN");
    const int64_t pixels = sizes.slice(2, sizes.size()).product();
    // A batch of vectors is one tall image, because cuDNN limits the batch size.
    const bool is_flat = pixels == 1;
    const auto format = x.layout.is_contiguous() && !is_flat ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC;
    check(cudnnSetTensor4dDescriptor(image_.get(), format, data_type(x.dtype), static_cast<int>(is_flat ? 1 : sizes[0]),
                                     static_cast<int>(sizes[1]), static_cast<int>(is_flat ? sizes[0] : pixels), 1));
    check(cudnnDeriveBNTensorDescriptor(channels_.get(), image_.get(), kMode));
    Scalar(1).write(promote_types(x.dtype, kFloat32), one_.data());
  }

  std::string_view backend() const override { return "cudnn"; }

  void launch(const Launch& launch) const override {
    const Cudnn cudnn(launch.stream);
    const std::span<void* const> in = launch.data.first(5), out = launch.data.subspan(5);
    const void *one = one_.data(), *zero = zero_.data();
    cudnnTensorDescriptor_t image = image_.get(), channels = channels_.get();
    const auto eps = launch.scalars[0].to<double>();
    if (pass_ == kInference) {
      check(cudnnBatchNormalizationForwardInference(cudnn, kMode, one, zero, image, in[0], image, out[0], channels,
                                                    in[1], in[2], in[3], in[4], eps));
    } else if (pass_ == kTraining) {
      check(cudnnBatchNormalizationForwardTraining(cudnn, kMode, one, zero, image, in[0], image, out[0], channels,
                                                   in[1], in[2], launch.scalars[1].to<double>(), out[3], out[4], eps,
                                                   out[1], out[2]));
    } else {
      check(cudnnBatchNormalizationBackward(cudnn, kMode, one, zero, one, zero, image, in[0], image, in[2], image,
                                            out[0], channels, in[1], out[1], out[2], eps, in[3], in[4]));
    }
  }

 private:
  Pass pass_;
  TensorDescriptor image_ = new_descriptor(), channels_ = new_descriptor();
  std::array<double, 2> one_{}, zero_{};
};

}  // namespace

std::unique_ptr<Executable> prepare_cudnn_batch_norm(const Signature& signature) {
  return std::make_unique<BatchNorm>(signature.inputs[0],
                                     signature.attributes[0] != 0 ? BatchNorm::kTraining : BatchNorm::kInference);
}

std::unique_ptr<Executable> prepare_cudnn_batch_norm_backward(const Signature& signature) {
  return std::make_unique<BatchNorm>(signature.inputs[0], BatchNorm::kBackward);
}

}  // namespace weft::nn::cuda
