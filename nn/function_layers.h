#pragma once

// Modules without parameters, for the functions of the same names.

#include "weft/nn/activation.h"
#include "weft/nn/interpolate.h"
#include "weft/nn/module.h"
#include "weft/nn/pad.h"
#include "weft/nn/pool.h"

namespace weft::nn {

// Any function as a layer.
class Lambda : public Layer {
 public:
  explicit Lambda(std::function<Tensor(const Tensor&)> function) : function_(std::move(function)) {}
  Tensor forward(const Tensor& x) override { return function_(x); }

 private:
  std::function<Tensor(const Tensor&)> function_;
};

// clang-format off
// Flatten keeps the batch dimension by default, unlike the function.
struct Identity : Lambda { Identity(); };
struct Flatten : Lambda { explicit Flatten(int64_t start_dim = 1, int64_t end_dim = -1); };

// Activations.
struct ReLU : Lambda { ReLU(); };
struct LeakyReLU : Lambda { explicit LeakyReLU(double negative_slope = 0.01); };
struct ELU : Lambda { explicit ELU(double alpha = 1); };
struct GELU : Lambda { explicit GELU(GeluForm form = GeluForm::kExact); };
struct SiLU : Lambda { SiLU(); };
struct Softplus : Lambda { explicit Softplus(double beta = 1, double threshold = 20); };
struct Sigmoid : Lambda { Sigmoid(); };
struct Tanh : Lambda { Tanh(); };
struct Softmax : Lambda { explicit Softmax(int64_t dim); };
struct LogSoftmax : Lambda { explicit LogSoftmax(int64_t dim); };

// Pooling and resizing. Upsample is interpolate().
struct MaxPool2d : Lambda { explicit MaxPool2d(Pair window, MaxPoolOptions options = {}); };
struct AvgPool2d : Lambda { explicit AvgPool2d(Pair window, AvgPoolOptions options = {}); };
struct AdaptiveAvgPool2d : Lambda { explicit AdaptiveAvgPool2d(Pair output_size); };
struct Upsample : Lambda { explicit Upsample(const InterpolateOptions& options); };
// Stands for all of PyTorch's ZeroPad, ConstantPad, ReflectionPad, ReplicationPad and CircularPad modules.
struct Pad : Lambda { explicit Pad(const Shape& amounts, PadMode mode = PadMode::kConstant, const Scalar& value = 0); };
// clang-format on

// It passes its input on unchanged after eval().
class Dropout : public Layer {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& x) override { return dropout(x, p_, is_training()); }

 private:
  double p_;
};

}  // namespace weft::nn
