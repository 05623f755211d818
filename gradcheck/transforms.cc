#include "weft/gradcheck/transforms.h"

#include "weft/autograd/grad.h"
#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/gradcheck/pullback.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/rearrange.h"

namespace weft {
namespace {

void check_alike(const char* op, const char* kind, const Tensors& given, const Tensors& models) {
  if (given.size() != models.size()) fail(op, "got ", given.size(), ' ', kind, "s for ", models.size(), " tensors");
  for (size_t i = 0; i < given.size(); ++i) {
    check_same_device(op, models[i], given[i]);
    if (given[i].sizes() != models[i].sizes())
      fail(op, kind, ' ', i, " has shape ", given[i].sizes(), ", but its tensor has ", models[i].sizes());
  }
}

// One call of a function, on the tape whatever the caller's mode.
class Trace {
 public:
  // `others` are further tensors that the result will depend on.
  Trace(const char* op, const TensorFunction& function, const Tensors& given, const Tensors& others = {}) {
    Tensors own_leaves;
    for (const Tensor& input : given) {
      check_inexact(op, input);
      // A view each, so that the derivative is with respect to this argument alone, however else the tensor is used.
      inputs.push_back(was_enabled_ && input.requires_grad()
                           ? input.view(input.sizes())
                           : own_leaves.emplace_back(input.detach().requires_grad_()));
    }
    // Copies, which the function may write.
    Tensors arguments;
    for (const Tensor& input : inputs) arguments.push_back(input.clone());
    outputs = function(arguments);
    for (const Tensor& output : outputs) check_defined(op, output);
    for (const Tensor& other : others) check_defined(op, other);
    keeps_tape_ = was_enabled_ &&
                  (autograd::reaches_other_leaves(outputs, own_leaves) || autograd::reaches_other_leaves(others, {}));
  }

  // For the last backward pass, or with `is_repeated` for one of many.
  BackwardOptions last(bool is_repeated = false) const { return {is_repeated, keeps_tape_}; }

  ValueAndProduct<Tensors> result(Tensors product) const {
    Tensors values = outputs;
    for (Tensor& value : values) value = keeps_tape_ ? value : value.detach();
    return {std::move(values), std::move(product)};
  }

  Tensors inputs, outputs;

 private:
  bool was_enabled_ = is_grad_enabled(), keeps_tape_ = false;
  GradMode on_the_tape_{true};
};

Tensors gradient_of_scalar(const char* op, const Tensors& outputs, const Tensors& inputs) {
  if (outputs.size() != 1 || !outputs[0].defined() || outputs[0].numel() != 1 || !is_floating(outputs[0].dtype()))
    fail(op, "the function must return one real number");
  return pull_back(outputs, inputs, {ones_like(outputs[0])}, {.create_graph = true});
}

std::vector<Tensors> blocks_of(const char* op, const TensorFunction& function, const Tensors& inputs) {
  for (const Tensor& input : inputs) check_floating(op, input);
  const Trace trace(op, function, inputs);
  std::vector<Tensors> blocks;
  for (const Tensor& output : trace.outputs) {
    check_floating(op, output);
    for (const Tensor& input : inputs) {
      if (output.dim() + input.dim() > kMaxRank) fail(op, "the result would have more than ", kMaxRank, " dimensions");
    }
    const Tensor positions = arange(output.numel(), {.device = output.device()}).view(output.sizes());
    std::vector<Tensors> rows(inputs.size());
    for (int64_t element = 0; element < output.numel(); ++element) {
      const Tensors row =
          pull_back({output}, trace.inputs, {(positions == element).to(output.dtype())}, trace.last(true));
      for (size_t j = 0; j < inputs.size(); ++j) rows[j].push_back(row[j]);
    }
    blocks.emplace_back();
    for (size_t j = 0; j < inputs.size(); ++j) {
      const Shape sizes = output.sizes() + inputs[j].sizes();
      blocks.back().push_back(rows[j].empty() ? zeros(sizes, inputs[j].options()) : stack(rows[j]).reshape(sizes));
    }
  }
  return blocks;
}

ValueAndProduct<Tensor> first_of(const ValueAndProduct<Tensors>& all) { return {all.value[0], all.product[0]}; }

}  // namespace

Tensors pull_back(const Tensors& outputs, const Tensors& inputs, const Tensors& cotangents, BackwardOptions options) {
  Tensors tracked, weights;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].requires_grad()) continue;
    tracked.push_back(outputs[i]);
    weights.push_back(cotangents[i]);
  }
  return grad(tracked, inputs, weights, options);
}

ValueAndProduct<Tensors> vjp(const TensorFunction& function, const Tensors& inputs, const Tensors& cotangents) {
  const Trace trace("vjp", function, inputs, cotangents);
  check_alike("vjp", "cotangent", cotangents, trace.outputs);
  return trace.result(pull_back(trace.outputs, trace.inputs, cotangents, trace.last()));
}

ValueAndProduct<Tensors> jvp(const TensorFunction& function, const Tensors& inputs, const Tensors& tangents) {
  check_alike("jvp", "tangent", tangents, inputs);
  const Trace trace("jvp", function, inputs, tangents);
  // The backward pass is linear in its cotangents, so its own gradient is its transpose, at any values of them.
  Tensors cotangents;
  for (const Tensor& output : trace.outputs) {
    check_inexact("jvp", output);
    cotangents.push_back(zeros_like(output).requires_grad_());
  }
  const Tensors gradients = pull_back(trace.outputs, trace.inputs, cotangents, {.create_graph = true});
  return trace.result(pull_back(gradients, cotangents, tangents, trace.last()));
}

ValueAndProduct<Tensors> hvp(const TensorFunction& function, const Tensors& inputs, const Tensors& vectors) {
  check_alike("hvp", "vector", vectors, inputs);
  const Trace trace("hvp", function, inputs, vectors);
  return trace.result(
      pull_back(gradient_of_scalar("hvp", trace.outputs, trace.inputs), trace.inputs, vectors, trace.last()));
}

std::vector<Tensors> jacobian(const TensorFunction& function, const Tensors& inputs) {
  return blocks_of("jacobian", function, inputs);
}

std::vector<Tensors> hessian(const TensorFunction& function, const Tensors& inputs) {
  return blocks_of(
      "hessian",
      [&](const Tensors& args) {
        const Trace inner("hessian", function, args);
        return gradient_of_scalar("hessian", inner.outputs, inner.inputs);
      },
      inputs);
}

ValueAndProduct<Tensor> vjp(const UnaryFunction& function, const Tensor& input, const Tensor& cotangent) {
  return first_of(vjp(std::ref(function), Tensors{input}, Tensors{cotangent}));
}

ValueAndProduct<Tensor> jvp(const UnaryFunction& function, const Tensor& input, const Tensor& tangent) {
  return first_of(jvp(std::ref(function), Tensors{input}, Tensors{tangent}));
}

ValueAndProduct<Tensor> hvp(const UnaryFunction& function, const Tensor& input, const Tensor& vector) {
  return first_of(hvp(std::ref(function), Tensors{input}, Tensors{vector}));
}

Tensor jacobian(const UnaryFunction& function, const Tensor& input) {
  return jacobian(std::ref(function), Tensors{input})[0][0];
}

Tensor hessian(const UnaryFunction& function, const Tensor& input) {
  return hessian(std::ref(function), Tensors{input})[0][0];
}

}  // namespace weft
