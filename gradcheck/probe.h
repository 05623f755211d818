#pragma once

// A function as a map between real vectors. A tensor's coordinates are its elements in row-major order, as float64,
// with all the imaginary parts after all the real ones.

#include "weft/core/generator.h"
#include "weft/gradcheck/gradcheck.h"

namespace weft::checker {

// Something to differentiate with respect to.
struct Variable {
  std::string name;
  Tensor given;
  // Its position among the function's arguments; none for a captured parameter.
  std::optional<size_t> argument;
};

struct Problem {
  TensorFunction function;
  Tensors inputs;
  std::vector<Variable> variables;
  // What messages call each output; by default "output 0" and so on.
  std::vector<std::string> output_names;
  // Whether to take gradients on the tape, where ops compute them another way.
  bool create_graph = false;
  // For a function that is itself a gradient: the size of the values that it was computed from. Its own may be far
  // smaller, and carry their rounding errors.
  std::optional<double> source_scale;
};

Tensor coordinates_of(const Tensor& tensor);
// The same into a dense vector, which may be longer. Returns how many there are.
int64_t copy_coordinates(const Tensor& vector, const Tensor& tensor, int64_t start = 0);
Tensor from_coordinates(const Tensor& coordinates, const Tensor& model);
// Such as "[1, 2]", or "[1, 2].imag".
std::string describe_coordinate(int64_t coordinate, const Tensor& model);

class Probe {
 public:
  // From weights for the outputs' coordinates to each variable's gradient, as it is.
  using Pullback = std::function<Tensors(const Tensor& weights, bool is_strided)>;

  explicit Probe(const Problem& problem);

  const Problem& problem() const { return problem_; }
  // At the given inputs, without history.
  const Tensors& outputs() const { return outputs_; }
  // Their coordinates, one output after another. Every vector here is on this one's device.
  const Tensor& values() const { return values_; }
  const Tensor& origin(size_t variable) const { return origins_[variable]; }
  // The rounding error of the narrowest type among the variables and the outputs.
  double epsilon() const { return epsilon_; }
  bool is_connected() const { return is_connected_; }
  // The name of an input that the function has captured, and uses instead of its argument; or "".
  const std::string& bypassed() const { return bypassed_; }
  std::string describe_output(int64_t coordinate) const;
  // Weights for the outputs, with their imaginary parts negated.
  Tensor conjugate(const Tensor& weights) const;

  // Runs the function on the tape, for any number of backward passes.
  void with_pullback(const std::function<void(const Pullback&)>& use);
  // How values() changes if a variable has other coordinates. It is all NaN if the function refuses them.
  Tensor change_at(size_t variable, const Tensor& coordinates);
  // Row i is the change if only coordinate i is `moved`'s.
  Tensor changes_by_coordinate(size_t variable, const Tensor& moved);

 private:
  // `use` gets the outputs while what the function wrote is still in place.
  void evaluate(const Tensors& arguments, const std::function<void(const Tensors&)>& use);
  // From one vector to a tensor like each output; undefined for those that have no coordinates.
  Tensors split(const Tensor& vector) const;
  void evaluate_into(const Tensor& row);
  void write_coordinates(const Tensor& row, const Tensors& outputs) const;
  Tensor change_from_origin(const Tensor& values) const;

  const Problem& problem_;
  std::vector<int64_t> draws_;
  // Copies of the inputs, which may be changed, and for each variable the tensor to change.
  Tensors arguments_, working_;
  Tensors origins_, outputs_;
  Tensor values_;
  double epsilon_ = 0;
  bool is_connected_ = false;
  std::string bypassed_;
};

}  // namespace weft::checker
