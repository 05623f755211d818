#pragma once

// Elementwise functions, with PyTorch's names, broadcasting and type promotion. An Operand is a tensor or a number.
// docs/ops.md lists the dtypes that each one takes.

#include <optional>

#include "weft/core/tensor.h"

namespace weft {

// The magnitude, which is real for a complex tensor.
Tensor abs(const Tensor& x);
// It takes any dtype but bool.
Tensor neg(const Tensor& x);
// -1, 0 or 1. Only sgn() takes complex tensors, for which it is x / |x|, or 0.
Tensor sign(const Tensor& x);
Tensor sgn(const Tensor& x);
// x * x, which for a complex x is not |x|^2.
Tensor square(const Tensor& x);
// From here to digamma(), bools and integers give float32. A real argument outside the domain gives NaN.
Tensor reciprocal(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor lgamma(const Tensor& x);
Tensor digamma(const Tensor& x);
// These four keep the dtype.
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
// Halves go to the even neighbour.
Tensor round(const Tensor& x);
Tensor trunc(const Tensor& x);
// Derivative order + 1 of lgamma.
Tensor polygamma(int order, const Tensor& x);

// The parts of a complex tensor, as copies. A real tensor is its own real part and conjugate.
Tensor real(const Tensor& x);
Tensor imag(const Tensor& x);
Tensor conj(const Tensor& x);
Tensor angle(const Tensor& x);
// From real floating parts.
Tensor make_complex(const Operand& real, const Operand& imag);

// Bool results. A complex value is finite only if both its parts are.
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);
Tensor logical_not(const Tensor& x);
// For bools and integers.
Tensor bitwise_not(const Tensor& x);

// Tensors must be on one device. A number never widens a tensor of its own kind: float16 * 0.5 is float16.
Tensor add(const Operand& a, const Operand& b);
Tensor sub(const Operand& a, const Operand& b);
Tensor mul(const Operand& a, const Operand& b);
// True division, of integers too.
Tensor div(const Operand& a, const Operand& b);
// Python's // and %: the quotient rounds down, and the remainder has the sign of b. An integer b of 0 is an error.
Tensor floor_divide(const Operand& a, const Operand& b);
Tensor remainder(const Operand& a, const Operand& b);
// Integers give an integer.
Tensor pow(const Operand& base, const Operand& exponent);
// The angle and the length of the point with these two coordinates.
Tensor atan2(const Operand& y, const Operand& x);
Tensor hypot(const Operand& a, const Operand& b);
// NaN if either is.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);

// Bool results. Complex numbers have no order.
Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
Tensor gt(const Operand& a, const Operand& b);
Tensor ge(const Operand& a, const Operand& b);
// Any value but zero counts as true.
Tensor logical_and(const Operand& a, const Operand& b);
Tensor logical_or(const Operand& a, const Operand& b);
Tensor logical_xor(const Operand& a, const Operand& b);
// For bools and integers.
Tensor bitwise_and(const Operand& a, const Operand& b);
Tensor bitwise_or(const Operand& a, const Operand& b);
Tensor bitwise_xor(const Operand& a, const Operand& b);

// At least one bound is needed. Where min > max, the result is max.
Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max = {});
// `a` where the bool condition holds, and `b` elsewhere.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
// x with `value`, a number or a 0-d tensor, where the bool mask holds.
Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);
// start + weight * (end - start), exact at weights 0 and 1.
Tensor lerp(const Operand& start, const Operand& end, const Operand& weight);

// With `equal_nan`, two NaNs are close.
struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

// Whether |a - b| <= atol + rtol * |b|: for each element, or for all, which waits for a GPU.
Tensor isclose(const Tensor& a, const Tensor& b, CloseOptions options = {});
bool allclose(const Tensor& a, const Tensor& b, CloseOptions options = {});
// Whether the shapes and all elements are equal. It waits for a GPU too.
bool equal(const Tensor& a, const Tensor& b);

// Operators are the functions above. So `a == b` is a tensor; equal() gives a bool.
inline Tensor operator-(const Tensor& x) { return neg(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }

// One side is a tensor, so that these never capture arithmetic on plain numbers.
#define WEFT_OPERATOR(symbol, function)                                                       \
  inline Tensor operator symbol(const Tensor& a, const Operand& b) { return function(a, b); } \
  template <Number T>                                                                         \
  Tensor operator symbol(const T& a, const Tensor& b) {                                       \
    return function(a, b);                                                                    \
  }
WEFT_OPERATOR(+, add)
WEFT_OPERATOR(-, sub)
WEFT_OPERATOR(*, mul)
WEFT_OPERATOR(/, div)
WEFT_OPERATOR(%, remainder)
WEFT_OPERATOR(==, eq)
WEFT_OPERATOR(!=, ne)
WEFT_OPERATOR(<, lt)
WEFT_OPERATOR(<=, le)
WEFT_OPERATOR(>, gt)
WEFT_OPERATOR(>=, ge)
WEFT_OPERATOR(&, bitwise_and)
WEFT_OPERATOR(|, bitwise_or)
WEFT_OPERATOR(^, bitwise_xor)
#undef WEFT_OPERATOR

}  // namespace weft
