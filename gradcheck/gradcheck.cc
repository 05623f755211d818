#include "weft/gradcheck/gradcheck.h"

#include <iomanip>

#include "weft/autograd/grad.h"
#include "weft/autograd/modes.h"
#include "weft/core/tensor_factory.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/random.h"
#include "weft/ops/rearrange.h"

namespace weft {
namespace {

using Complex = std::complex<double>;

Shape coordinates_of(int64_t position, const Shape& sizes) {
  Shape coordinates = sizes;
  for (int dim = sizes.size() - 1; dim >= 0; position /= sizes[dim--]) coordinates[dim] = position % sizes[dim];
  return coordinates;
}

class Checker {
 public:
  Checker(const std::function<Tensors(const Tensors&)>& function, const Tensors& inputs, GradcheckOptions options)
      : function_(function), options_(options) {
    for (const Tensor& input : inputs) {
      const bool is_checked = input.defined() && input.requires_grad();
      if (is_checked && real_type(input.dtype()) != kFloat64) {
        fail("gradcheck", "input ", inputs_.size(), " is ", input.dtype(),
             ", but finite differences need float64 or complex128");
      }
      if (is_checked) checked_.push_back(inputs_.size());
      inputs_.push_back(is_checked ? input.detach().clone().requires_grad_() : input);
    }
    if (checked_.empty()) fail("gradcheck", "no input requires a gradient, so there is nothing to check");
  }

  ~Checker() { Generator::global().set_state(random_state_); }

  GradcheckResult run() {
    const Tensors analytic = analytic_gradients();
    for (size_t i = 0; i < checked_.size(); ++i) {
      if (GradcheckResult result = compare(checked_[i], analytic[i]); !result) return result;
    }
    return {true, "the gradients agree with central differences"};
  }

 private:
  Tensors evaluate() const {
    Generator::global().set_state(random_state_);
    return function_(inputs_);
  }

  Tensors analytic_gradients() {
    const Generator generator(options_.seed);
    Tensors outputs, cotangents, leaves;
    for (const Tensor& output : evaluate()) {
      check_defined("gradcheck", output);
      weights_.push_back(is_inexact(output.dtype()) ? randn(output.sizes(), output.options(), generator) : Tensor());
      if (!output.requires_grad()) continue;
      outputs.push_back(output);
      cotangents.push_back(weights_.back());
    }
    if (std::ranges::none_of(weights_, &Tensor::defined))
      fail("gradcheck", "no output is floating or complex, so there is nothing to check");
    for (const size_t input : checked_) leaves.push_back(inputs_[input]);
    return grad(outputs, leaves, cotangents);
  }

  void check_same_shapes(const Tensors& outputs) const {
    const auto matches = [](const Tensor& output, const Tensor& weight) {
      return output.defined() && (!weight.defined() || output.sizes() == weight.sizes());
    };
    if (!std::ranges::equal(outputs, weights_, matches))
      fail("gradcheck", "the number or shapes of the outputs change within eps of the inputs, so there is no slope");
  }

  // The derivative of the weighted sum along `direction` at one element. It stays on the device.
  Tensor slope(const Tensor& element, Complex direction) const {
    const Tensor original = element.clone();
    const auto outputs_at = [&](double step) {
      element.copy_(direction.imag() == 0 ? original + step : original + step * direction);
      Tensors outputs = evaluate();
      check_same_shapes(outputs);
      for (Tensor& output : outputs) output = output.detach().clone();  // It may be a view of the input.
      return outputs;
    };
    const Tensors above = outputs_at(options_.eps), below = outputs_at(-options_.eps);
    element.copy_(original);
    Tensor total = zeros({}, {kFloat64, element.device()});
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (!weights_[i].defined()) continue;
      // An output that stays infinite has not changed.
      const Tensor change = where(above[i] == below[i], 0, above[i] - below[i]);
      total += real(conj(weights_[i]) * change).sum().to(element.device());
    }
    return total / (2 * options_.eps);
  }

  GradcheckResult compare(size_t position, const Tensor& gradient) const {
    const Tensor input = inputs_[position].detach();
    if (input.numel() == 0) return {true};
    Tensors slopes;
    for (int64_t i = 0; i < input.numel(); ++i) {
      Tensor element = input;
      for (const int64_t index : coordinates_of(i, input.sizes())) element = element[index];
      slopes.push_back(is_complex(input.dtype()) ? make_complex(slope(element, 1), slope(element, {0, 1}))
                                                 : slope(element, 1));
    }
    const std::vector<Complex> numeric = stack(slopes).to_vector<Complex>(), analytic = gradient.to_vector<Complex>();
    double worst_excess = 0;
    size_t worst = 0, wrong = 0;
    for (size_t i = 0; i < numeric.size(); ++i) {
      const double excess = std::abs(analytic[i] - numeric[i]) - options_.atol - options_.rtol * std::abs(numeric[i]);
      if (excess <= 0) continue;
      ++wrong;
      if (excess <= worst_excess) continue;
      worst_excess = std::isnan(excess) ? HUGE_VAL : excess;
      worst = i;
    }
    if (wrong == 0) return {true};
    const auto shown = [&](Complex value) { return is_complex(input.dtype()) ? Scalar(value) : Scalar(value.real()); };
    return {false, concat(std::setprecision(10), "the gradient of input ", position, " is wrong in ", wrong, " of ",
                          numeric.size(), " elements; at ", coordinates_of(static_cast<int64_t>(worst), input.sizes()),
                          " the tape gives ", shown(analytic[worst]), " and central differences give ",
                          shown(numeric[worst]))};
  }

  const std::function<Tensors(const Tensors&)>& function_;
  const GradcheckOptions options_;
  // The function may take gradients of its own.
  const GradMode grad_mode_{true};
  const Generator::State random_state_ = Generator::global().state();
  Tensors inputs_, weights_;
  std::vector<size_t> checked_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result) { return out << result.message; }

GradcheckResult gradcheck(const std::function<Tensors(const Tensors&)>& function, const Tensors& inputs,
                          GradcheckOptions options) {
  if (!(options.eps > 0)) fail("gradcheck", "eps must be positive, but is ", options.eps);
  return Checker(function, inputs, options).run();
}

}  // namespace weft
