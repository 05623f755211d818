#include "weft/nn/function_layers.h"

#include "weft/nn/dropout.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/reduce.h"
#include "weft/ops/views.h"

namespace weft::nn {
namespace {

template <class Function, class... Args>
std::function<Tensor(const Tensor&)> with(Function function, Args... args) {
  return [=](const Tensor& x) { return function(x, args...); };
}

}  // namespace

Identity::Identity() : Lambda(std::identity()) {}
Flatten::Flatten(int64_t start_dim, int64_t end_dim) : Lambda(with(flatten, start_dim, end_dim)) {}

ReLU::ReLU() : Lambda(relu) {}
LeakyReLU::LeakyReLU(double negative_slope) : Lambda(with(leaky_relu, negative_slope)) {}
ELU::ELU(double alpha) : Lambda(with(elu, alpha)) {}
GELU::GELU(GeluForm form) : Lambda(with(gelu, form)) {}
SiLU::SiLU() : Lambda(silu) {}
Softplus::Softplus(double beta, double threshold) : Lambda(with(softplus, beta, threshold)) {}
Sigmoid::Sigmoid() : Lambda(sigmoid) {}
Tanh::Tanh() : Lambda(weft::tanh) {}
Softmax::Softmax(int64_t dim) : Lambda(with(softmax, dim)) {}
LogSoftmax::LogSoftmax(int64_t dim) : Lambda(with(log_softmax, dim)) {}

MaxPool2d::MaxPool2d(Pair window, MaxPoolOptions options) : Lambda(with(max_pool2d, window, options)) {}
AvgPool2d::AvgPool2d(Pair window, AvgPoolOptions options) : Lambda(with(avg_pool2d, window, options)) {}
AdaptiveAvgPool2d::AdaptiveAvgPool2d(Pair output_size) : Lambda(with(adaptive_avg_pool2d, output_size)) {}
Upsample::Upsample(const InterpolateOptions& options) : Lambda(with(interpolate, options)) {}
Pad::Pad(const Shape& amounts, PadMode mode, const Scalar& value) : Lambda(with(pad, amounts, mode, value)) {}

Dropout::Dropout(double p) : p_(p) { check_dropout_probability("Dropout", p); }

}  // namespace weft::nn
