#include "weft/nn/conv_problem.h"
#include "weft/nn/cuda/cudnn.h"

namespace weft::nn::cuda {
namespace {

// Below this many multiplications, every engine takes about as long as its launch.
constexpr double kWorthTiming = 1 << 24;

struct Names {
  cudnnBackendDescriptorType_t operation;
  ByRole<cudnnBackendAttributeName_t> operands;
  cudnnBackendAttributeName_t convolution, alpha, beta;
};

#define WEFT_NAMES(operation, pass, image, filter, response)                                                      \
  Names {                                                                                                         \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##operation##_DESCRIPTOR,                                                 \
        {WEFT_NAME(pass, image), WEFT_NAME(pass, filter), WEFT_NAME(pass, response)}, WEFT_NAME(pass, CONV_DESC), \
        WEFT_NAME(pass, ALPHA), WEFT_NAME(pass, BETA)                                                             \
  }
#define WEFT_NAME(pass, part) CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##part
// By the role of the unknown tensor.
constexpr ByRole<Names> kNames = {WEFT_NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY),
                                  WEFT_NAMES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
                                  WEFT_NAMES(FORWARD, FORWARD, X, W, Y)};

Descriptor describe_convolution(const ConvProblem& problem) {
  const ConvOptions& o = problem.options;
  const cudnnDataType_t precision = data_type(promote_types(problem.dtype, kFloat32));
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &precision)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {o.padding.h, o.padding.w})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {o.padding.h, o.padding.w})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {o.dilation.h, o.dilation.w})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {o.stride.h, o.stride.w})
      .finalize();
}

}  // namespace

std::unique_ptr<Executable> prepare_cudnn_conv(const Signature& signature) {
  // A plan's threads share one handle, which the losing engines still refer to while they are destroyed.
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const weft::cuda::DeviceGuard guard(signature.device);
  const ConvProblem problem(signature);
  const Names& names = kNames[problem.unknown];
  Descriptor operation(names.operation);
  for (size_t role = 0; role < problem.operands.size(); ++role) {
    const OperandSpec& operand = problem.operands[role];
    operation.refer(names.operands[role],
                    start_tensor(operand.dtype, operand.sizes(), library_strides(operand.sizes(), operand.dtype),
                                 problem.positions[role], operand.alignment)
                        .finalize());
  }
  operation.refer(names.convolution, describe_convolution(problem));
  for (const auto& [name, value] : {std::pair{names.alpha, 1.0}, {names.beta, 0.0}}) {
    const auto single = static_cast<float>(value);
    problem.dtype == kFloat64 ? operation.set(name, CUDNN_TYPE_DOUBLE, &value)
                              : operation.set(name, CUDNN_TYPE_FLOAT, &single);
  }
  const double multiplications = static_cast<double>(problem.operands[kResponse].sizes().product()) *
                                 static_cast<double>(problem.operands[kFilter].sizes().slice(1, 4).product());
  return prepare_graph("conv2d", {{operation.finalize()}}, signature, multiplications >= kWorthTiming);
}

}  // namespace weft::nn::cuda
