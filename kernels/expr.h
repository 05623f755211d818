#pragma once

#include <limits>

#include "weft/kernels/program.h"

namespace weft::kernels {

// For use as plain numbers in formulas.
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// A value in a Program that is being written. Operators and the functions below append nodes to it. Mixed types
// promote, and a plain number takes the type of what it meets.
class Expr {
 public:
  Expr() = default;
  template <Number T>
  Expr(const T& number) : literal_(number) {}
  Expr(Program& program, int node) : program_(&program), node_(node) {}

  DType dtype() const { return program_ != nullptr ? program_->nodes[node_].dtype : literal_.dtype(); }
  // Null for a plain number.
  Program* program() const { return program_; }
  int node() const { return node_; }
  const Scalar& literal() const { return literal_; }

 private:
  Program* program_ = nullptr;
  int node_ = Node::kNone;
  Scalar literal_;
};

// Appends a node, unless the program has the same one already.
Expr append(Program& program, const Node& node);
// `x` as a node of `dtype`, even if it is a plain number.
Expr materialize(Program& program, const Expr& x, DType dtype);

// Rounds to `dtype`, and leaves the result in the type that `dtype` is computed in.
Expr cast(const Expr& x, DType dtype);
// `a` where the condition holds, and `b` elsewhere. Both are computed.
Expr where(const Expr& condition, const Expr& a, const Expr& b);
// `value` where `ok`, and otherwise -1 and a Fault with this message.
Expr require(const Expr& value, const Expr& ok, const Expr& limit, const char* message);
// An index into a dimension of `size`, or -1 and a Fault if it is outside. A negative one may count from the end.
Expr checked_index(const Expr& index, const Expr& size, bool wrap_negative = false);

// Arithmetic and comparisons, as on tensors.
Expr operator-(const Expr& x);
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
// True division, even of integers.
Expr operator/(const Expr& a, const Expr& b);
Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator!(const Expr& x);
// Logical on bools, and bitwise on integers.
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator>>(const Expr& a, const Expr& count);

// One op of op.h's tables, on arguments promoted into its domain.
Expr apply(Op op, const Expr& x);
Expr apply(Op op, const Expr& a, const Expr& b);

// Reductions over the program's reduced dimensions.
Expr sum(const Expr& x);
Expr prod(const Expr& x);
Expr amax(const Expr& x);
Expr amin(const Expr& x);
// The sum of (x - mean)^2, without the cancellation of summing x^2.
Expr squared_deviations(const Expr& x);
// The sum of exp(x - exp_shift(x)), where the shift is the largest x, or 0 if that is infinite.
Expr sum_exp(const Expr& x);
Expr exp_shift(const Expr& x);
// The least `position` among the largest x, with NaN the largest of all.
Expr argmax(const Expr& x, const Expr& position);

// A copy with only the nodes and accesses that its writes need.
Program without_dead_code(const Program& program);
// The same, with each compound reduction rewritten as two plain ones.
Program split_compound_reductions(const Program& program);

}  // namespace weft::kernels
