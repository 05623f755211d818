#include "weft/optim/lbfgs.h"

#include <algorithm>
#include <cmath>

#include "weft/autograd/modes.h"
#include "weft/core/tensor_factory.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/rearrange.h"
#include "weft/optim/line_search.h"

namespace weft::optim {
namespace {

Tensor dot(const Tensor& a, const Tensor& b) { return (a * b).sum(); }

double largest_magnitude(const Tensor& x) { return x.numel() == 0 ? 0 : abs(x).amax().item<double>(); }

std::string secant_prefix(size_t number) { return concat("history.", number, '.'); }

}  // namespace

// The parameters as one flat vector, in at least float32.
class LBFGS::Vector {
 public:
  explicit Vector(std::vector<Tensor> parameters) : parameters_(std::move(parameters)) {
    for (const Tensor& parameter : parameters_) {
      check_same_device("LBFGS", parameters_[0], parameter);
      dtype_ = promote_types(dtype_, parameter.dtype());
      size_ += parameter.numel();
    }
  }

  TensorOptions options() const { return {dtype_, parameters_[0].device()}; }
  Tensor allocate() const { return empty({size_}, options()); }

  Tensor values() const {
    return join([](const Tensor& parameter) { return parameter; });
  }
  Tensor grad() const {
    return join(
        [](const Tensor& parameter) { return parameter.grad().defined() ? parameter.grad() : zeros_like(parameter); });
  }

  void assign(const Tensor& values) const {
    int64_t start = 0;
    for (const Tensor& parameter : parameters_) {
      // The history may still point along a parameter that has since been frozen.
      if (parameter.requires_grad() || parameter.grad().defined())
        parameter.detach().copy_(values.narrow(0, start, parameter.numel()).view(parameter.sizes()));
      start += parameter.numel();
    }
  }

 private:
  Tensor join(Tensor (*part_of)(const Tensor&)) const {
    std::vector<Tensor> parts;
    for (const Tensor& parameter : parameters_) parts.push_back(part_of(parameter).detach().flatten());
    return cat(parts).to(dtype_);
  }

  std::vector<Tensor> parameters_;
  DType dtype_ = kFloat32;
  int64_t size_ = 0;
};

void LBFGS::Memory::learn(const Tensor& new_grad, int64_t history_size) {
  const Tensor move = direction * distance, grad_change = new_grad - grad;
  const auto curvature = dot(grad_change, move).item<double>();
  // Anything less could make the estimate indefinite.
  if (!(curvature > 1e-10)) return;
  secants.push_back({move, grad_change, 1 / curvature});
  if (std::ssize(secants) > history_size) secants.erase(secants.begin(), secants.end() - history_size);
  scale = curvature / dot(grad_change, grad_change).item<double>();
}

// The two-loop recursion, whose coefficients stay on the device.
Tensor LBFGS::Memory::direction_for(const Tensor& new_grad) const {
  Tensor result = -new_grad;
  std::vector<Tensor> weights(secants.size());
  for (size_t i = secants.size(); i-- > 0;) {
    weights[i] = dot(secants[i].move, result) * secants[i].rho;
    result -= weights[i] * secants[i].grad_change;
  }
  result *= scale;
  for (size_t i = 0; i < secants.size(); ++i)
    result += (weights[i] - dot(secants[i].grad_change, result) * secants[i].rho) * secants[i].move;
  return result;
}

void LBFGS::Memory::convert(TensorOptions options) {
  const auto follow = [&](Tensor& x) { x = x.to(options.device, options.dtype.value_or(x.dtype())); };
  if (iterations == 0) return;
  follow(direction);
  follow(grad);
  for (Secant& secant : secants) {
    follow(secant.move);
    follow(secant.grad_change);
  }
}

LBFGS::LBFGS(List<Tensor> parameters, const LBFGSOptions& options) : Grouped("LBFGS", {}) {
  add_groups({{{parameters.begin(), parameters.end()}, options}});
}

Tensor LBFGS::step(const Closure& closure) {
  const NoGrad no_grad;
  const Vector vector(parameters());
  const Tensor before = vector.values();
  Memory memory = memory_;
  memory.convert(vector.options());
  try {
    Tensor loss = minimize(closure, vector, memory);
    memory_ = std::move(memory);
    return loss;
  } catch (...) {
    vector.assign(before);
    throw;
  }
}

Tensor LBFGS::minimize(const Closure& closure, const Vector& vector, Memory& memory) const {
  const LBFGSOptions o = options();
  const int64_t max_eval = o.max_eval > 0 ? o.max_eval : o.max_iter + std::min(o.max_iter / 4, INT64_MAX - o.max_iter);
  Tensor first_loss = evaluate(closure);
  int64_t evaluations = 1;
  Trial here{.loss = first_loss.item<double>(), .grad = vector.grad()};
  for (int64_t iteration = 1; !(largest_magnitude(here.grad) <= o.tolerance_grad); ++iteration) {
    const bool is_first = memory.iterations++ == 0;
    if (!is_first) memory.learn(here.grad, o.history_size);
    const Tensor direction = memory.direction = memory.direction_for(here.grad);
    memory.grad = here.grad;
    // The first direction knows nothing of the loss's scale.
    memory.distance = is_first ? std::min(1.0, 1 / abs(here.grad).sum().item<double>()) * o.lr : o.lr;
    const Trial start{0, here.loss, dot(here.grad, direction).item<double>(), here.grad};
    if (start.slope > -o.tolerance_change) break;

    const Tensor origin = vector.values();
    const double reach = largest_magnitude(direction);
    const auto move_to = [&](double distance) { vector.assign(origin + direction * distance); };
    const auto try_at = [&](double distance) -> Trial {
      move_to(distance);
      ++evaluations;
      const auto loss = evaluate(closure).item<double>();
      const Tensor grad = vector.grad();
      return {distance, loss, dot(grad, direction).item<double>(), grad};
    };
    if (o.line_search_fn == LineSearch::kStrongWolfe) {
      here = search_strong_wolfe(try_at, start, memory.distance, {max_eval - evaluations, 1e-9 / reach});
      memory.distance = here.distance;
      // Zero times a direction that is not finite would be NaN.
      here.distance == 0 ? vector.assign(origin) : move_to(here.distance);
    } else if (iteration < o.max_iter) {
      here = try_at(memory.distance);
    } else {
      move_to(memory.distance);  // The next step starts by evaluating this point.
    }
    const bool has_stalled =
        reach * memory.distance <= o.tolerance_change || std::abs(here.loss - start.loss) < o.tolerance_change;
    if (iteration == o.max_iter || evaluations >= max_eval || has_stalled) break;
  }
  return first_loss;
}

std::vector<Field> LBFGS::fields_of(LBFGSOptions& options) const {
  return {{"lr", options.lr},
          {"max_iter", options.max_iter},
          {"max_eval", options.max_eval},
          {"tolerance_grad", options.tolerance_grad},
          {"tolerance_change", options.tolerance_change},
          {"history_size", options.history_size},
          {"line_search_fn", options.line_search_fn}};
}

void LBFGS::check(const char* op, const LBFGSOptions& options) const {
  if (options.max_iter < 1 || options.history_size < 1) fail(op, "max_iter and history_size must be at least 1");
  if (options.line_search_fn > LineSearch::kStrongWolfe) fail(op, "line_search_fn is none of LineSearch's values");
}

StateDict LBFGS::state_dict() {
  StateDict state = Grouped::state_dict();
  int64_t length = std::ssize(memory_.secants);
  write_fields(state, "", {{"n_iter", memory_.iterations}});
  if (memory_.iterations == 0) return state;
  write_fields(state, "", {{"t", memory_.distance}, {"H_diag", memory_.scale}, {"history_length", length}});
  state.insert({{"d", memory_.direction}, {"prev_flat_grad", memory_.grad}});
  for (int64_t number = 0; number < length; ++number) {
    auto& [move, grad_change, rho] = memory_.secants[number];
    const std::string prefix = secant_prefix(number);
    state.insert({{prefix + "s", move}, {prefix + "y", grad_change}});
    write_fields(state, prefix, {{"ro", rho}});
  }
  return state;
}

std::function<void()> LBFGS::read_state(StateReader& reader) {
  const std::function<void()> load_options = Grouped::read_state(reader);
  const Vector vector(parameters());
  const auto read_vector = [&](const std::string& key) { return reader.copy_into(key, vector.allocate()); };
  Memory memory;
  int64_t length = 0;
  reader.read_fields("", {{"n_iter", memory.iterations}});
  if (memory.iterations > 0) {
    reader.read_fields("", {{"t", memory.distance}, {"H_diag", memory.scale}, {"history_length", length}});
    memory.direction = read_vector("d");
    memory.grad = read_vector("prev_flat_grad");
  }
  for (int64_t number = 0; number < length; ++number) {
    const std::string prefix = secant_prefix(number);
    memory.secants.push_back({read_vector(prefix + "s"), read_vector(prefix + "y")});
    reader.read_fields(prefix, {{"ro", memory.secants.back().rho}});
  }
  return [this, load_options, memory] {
    load_options();
    memory_ = memory;
  };
}

}  // namespace weft::optim
