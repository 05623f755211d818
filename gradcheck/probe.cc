#include "weft/gradcheck/probe.h"

#include <cmath>

#include "weft/autograd/anomaly.h"
#include "weft/autograd/state_log.h"
#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/gradcheck/pullback.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"

namespace weft::checker {
namespace {

// Input 1 at the row-major position that the scalar gives, and input 0 elsewhere.
constexpr kernels::Formula kMoveOne("move_one", [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  const kernels::Expr base = b.load(0), moved = b.load(1);
  b.store(0, where(b.flat_index(all_dims(b.sizes().size())) == b.scalar(0, kInt64), moved, base));
});

int64_t coordinate_count(const Tensor& tensor) {
  return is_inexact(tensor.dtype()) ? tensor.numel() * (is_complex(tensor.dtype()) ? 2 : 1) : 0;
}

double unit_roundoff(DType dtype) {
  switch (real_type(dtype)) {
    case kBFloat16: return 0x1p-8;
    case kFloat16: return 0x1p-11;
    case kFloat32: return 0x1p-24;
    default: return 0x1p-53;
  }
}

// With the same strides, unless they make elements share memory.
Tensor copy_of(const Tensor& tensor) {
  const Layout& layout = tensor.layout();
  if (layout.repeats_elements() || tensor.numel() == 0) return tensor.detach().clone();
  const int64_t offset = layout.offset % kMaxAlignment;
  const Tensor memory = zeros({offset + layout.end() - layout.offset}, tensor.options());
  return alias(memory, {layout.sizes, layout.strides, offset}).copy_(tensor.detach());
}

// The same values with gaps between them, and the dimensions in reverse order.
Tensor strided(const Tensor& tensor) {
  Shape order{tensor.dim()};
  if (tensor.dim() == kMaxRank) return tensor;
  for (int dim = 0; dim < tensor.dim(); ++dim) order.insert(0, dim);
  const Shape sizes = tensor.sizes() + Shape{2};
  return allocate("gradcheck", sizes, ordered_strides(sizes, order), tensor.dtype(), tensor.device())
      .zero_()
      .select(-1, 1)
      .copy_(tensor);
}

}  // namespace

Tensor coordinates_of(const Tensor& tensor) {
  Tensor vector = empty({coordinate_count(tensor)}, {kFloat64, tensor.device()});
  copy_coordinates(vector, tensor);
  return vector;
}

int64_t copy_coordinates(const Tensor& vector, const Tensor& tensor, int64_t start) {
  const auto copy = [&](const Tensor& part, int64_t at) {
    kernels::copy_across(alias(vector, {part.sizes(), contiguous_strides(part.sizes()), vector.layout().offset + at}),
                         part);
  };
  if (is_floating(tensor.dtype())) copy(tensor, start);
  if (is_complex(tensor.dtype())) {
    copy(real(tensor.detach()), start);
    copy(imag(tensor.detach()), start + tensor.numel());
  }
  return coordinate_count(tensor);
}

Tensor from_coordinates(const Tensor& coordinates, const Tensor& model) {
  const int64_t count = model.numel();
  const Tensor flat = is_complex(model.dtype())
                          ? make_complex(coordinates.narrow(0, 0, count), coordinates.narrow(0, count, count))
                          : coordinates;
  return flat.to(model.device(), model.dtype()).view(model.sizes());
}

std::string describe_coordinate(int64_t coordinate, const Tensor& model) {
  std::string text;
  int64_t position = coordinate;
  for (int dim = model.dim() - 1; dim >= 0; position /= model.size(dim--))
    text = concat(dim > 0 ? ", " : "", position % model.size(dim), text);
  return concat('[', text, ']', !is_complex(model.dtype()) ? "" : coordinate < model.numel() ? ".real" : ".imag");
}

Probe::Probe(const Problem& problem) : problem_(problem), arguments_(problem.inputs) {
  for (const auto& [name, given, argument] : problem.variables) {
    working_.push_back(argument ? arguments_[*argument] = copy_of(given).requires_grad_() : given);
    epsilon_ = std::max(epsilon_, unit_roundoff(given.dtype()));
  }
  const Device device = working_[0].device();
  for (const Tensor& tensor : working_) origins_.push_back(coordinates_of(tensor).to(device));
  evaluate(arguments_, [&](const Tensors& outputs) {
    int64_t count = 0;
    for (const Tensor& output : outputs) {
      if (!output.defined()) fail("gradcheck", "output ", outputs_.size(), " is undefined");
      outputs_.push_back(output.detach());
      count += coordinate_count(output);
      epsilon_ = std::max(epsilon_, unit_roundoff(output.dtype()));
    }
    is_connected_ = autograd::reaches_any(outputs, working_);
    for (size_t v = 0; v < working_.size(); ++v) {
      const Variable& variable = problem.variables[v];
      if (variable.argument && autograd::reaches_any(outputs, {variable.given}) &&
          !autograd::reaches_any(outputs, {working_[v]}))
        bypassed_ = variable.name;
    }
    write_coordinates(values_ = empty({count}, {kFloat64, device}), outputs);
  });
}

std::string Probe::describe_output(int64_t coordinate) const {
  size_t number = 0;
  while (coordinate >= coordinate_count(outputs_[number])) coordinate -= coordinate_count(outputs_[number++]);
  return (problem_.output_names.empty() ? concat("output ", number) : problem_.output_names[number]) +
         describe_coordinate(coordinate, outputs_[number]);
}

void Probe::evaluate(const Tensors& arguments, const std::function<void(const Tensors&)>& use) {
  // The function may take gradients of its own.
  const GradMode on_the_tape(true);
  autograd::Rehearsal rehearsal;
  const Tensors outputs = [&] {
    const RepeatedDraws same_numbers(draws_);
    return problem_.function(arguments);
  }();
  rehearsal.stop_watching();
  use(outputs);
  rehearsal.finish();
}

void Probe::write_coordinates(const Tensor& row, const Tensors& outputs) const {
  const auto is_alike = [](const Tensor& a, const Tensor& b) {
    return a.defined() && a.sizes() == b.sizes() && a.dtype() == b.dtype();
  };
  if (!std::ranges::equal(outputs, outputs_, is_alike)) return kernels::fill(row, NAN);
  int64_t start = 0;
  for (const Tensor& output : outputs) start += copy_coordinates(row, output, start);
}

Tensors Probe::split(const Tensor& vector) const {
  Tensors parts;
  int64_t start = 0;
  for (const Tensor& output : outputs_) {
    const int64_t count = coordinate_count(output);
    parts.push_back(is_inexact(output.dtype()) ? from_coordinates(vector.narrow(0, start, count), output) : Tensor());
    start += count;
  }
  return parts;
}

Tensor Probe::conjugate(const Tensor& weights) const {
  Tensor result = empty_like(weights);
  int64_t start = 0;
  for (const Tensor& part : split(weights)) start += part.defined() ? copy_coordinates(result, conj(part), start) : 0;
  return result;
}

void Probe::evaluate_into(const Tensor& row) {
  const autograd::AnomalyPause steps_may_give_nan;
  try {
    evaluate(arguments_, [&](const Tensors& outputs) { write_coordinates(row, outputs); });
  } catch (const Error& error) {
    if (error.op() == "allocate") throw;
    // A step may leave the function's domain, as for a Cholesky factor.
    kernels::fill(row, NAN);
  }
}

// An output that stays infinite has not changed.
Tensor Probe::change_from_origin(const Tensor& values) const { return where(values == values_, 0, values - values_); }

void Probe::with_pullback(const std::function<void(const Pullback&)>& use) {
  Tensors arguments = problem_.inputs, leaves;
  // The caller's very memory, so that a gradient that mistakes its strides is caught.
  for (const auto& [name, given, argument] : problem_.variables)
    leaves.push_back(argument ? arguments[*argument] = given.detach().requires_grad_() : given);
  evaluate(arguments, [&](const Tensors& outputs) {
    use([&](const Tensor& weights, bool is_strided) {
      Tensors cotangents = split(weights);
      for (Tensor& part : cotangents) part = is_strided && part.defined() ? strided(part) : part;
      return pull_back(outputs, leaves, cotangents, {.retain_graph = true, .create_graph = problem_.create_graph});
    });
  });
}

Tensor Probe::change_at(size_t variable, const Tensor& coordinates) {
  const Tensor values = empty_like(values_), target = working_[variable].detach();
  autograd::Rehearsal rehearsal;
  target.copy_(from_coordinates(coordinates, target));
  rehearsal.stop_watching();
  evaluate_into(values);
  rehearsal.finish();
  return change_from_origin(values);
}

Tensor Probe::changes_by_coordinate(size_t variable, const Tensor& moved) {
  const Tensor target = working_[variable].detach(), base = target.clone(), origin = origins_[variable];
  const Tensor rows = empty({origin.numel(), values_.numel()}, values_.options());
  const Tensor part =
      floor_divide(arange(origin.numel(), {.device = origin.device()}), std::max<int64_t>(target.numel(), 1));
  autograd::Rehearsal rehearsal;
  for (int64_t first = 0; first < origin.numel(); first += target.numel()) {
    const Tensor all_moved = from_coordinates(where(part == first / target.numel(), moved, origin), target);
    for (int64_t position = 0; position < target.numel(); ++position) {
      submit({kMoveOne, {base, all_moved}, {target}, {}, {position}});
      rehearsal.stop_watching();
      evaluate_into(rows[first + position]);
    }
  }
  rehearsal.finish();
  return change_from_origin(rows);
}

}  // namespace weft::checker
