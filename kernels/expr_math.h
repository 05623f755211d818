#pragma once

// Math on Exprs, under the names and with the meaning of the tensor functions. Complex forms are built from real
// ops, so that both devices get them from their real math libraries.

#include <span>

#include "weft/kernels/expr.h"

namespace weft::kernels {

// Real, integer or complex.
Expr abs(const Expr& x);
Expr real(const Expr& x);
Expr imag(const Expr& x);
Expr conj(const Expr& x);
Expr angle(const Expr& x);
Expr exp(const Expr& x);
Expr log(const Expr& x);
Expr expm1(const Expr& x);
Expr log1p(const Expr& x);
Expr log2(const Expr& x);
Expr asin(const Expr& x);
Expr acos(const Expr& x);
Expr atan(const Expr& x);
Expr sqrt(const Expr& x);
Expr rsqrt(const Expr& x);
Expr sin(const Expr& x);
Expr cos(const Expr& x);
Expr tan(const Expr& x);
Expr sinh(const Expr& x);
Expr cosh(const Expr& x);
Expr tanh(const Expr& x);
Expr sigmoid(const Expr& x);
Expr pow(const Expr& base, const Expr& exponent);
Expr isnan(const Expr& x);
Expr isinf(const Expr& x);
Expr sgn(const Expr& x);
inline Expr zeros_like(const Expr& x) { return materialize(*x.program(), 0, x.dtype()); }
inline Expr square(const Expr& x) { return x * x; }

// Real or integer.
Expr floor(const Expr& x);
Expr ceil(const Expr& x);
Expr round(const Expr& x);
Expr trunc(const Expr& x);
// With the divisor's sign, as in Python. An integer divisor of 0 is a Fault.
Expr remainder(const Expr& a, const Expr& b);
Expr floor_divide(const Expr& a, const Expr& b);
Expr digamma(const Expr& x);
inline Expr sign(const Expr& x) { return apply(Op::kSign, x); }
inline Expr erf(const Expr& x) { return apply(Op::kErf, x); }
inline Expr lgamma(const Expr& x) { return apply(Op::kLgamma, x); }
// For orders from 1.
inline Expr polygamma(const Expr& order, const Expr& x) { return apply(Op::kPolygamma, order, x); }
inline Expr atan2(const Expr& y, const Expr& x) { return apply(Op::kAtan2, y, x); }
inline Expr hypot(const Expr& a, const Expr& b) { return apply(Op::kHypot, a, b); }
inline Expr maximum(const Expr& a, const Expr& b) { return apply(Op::kMaximum, a, b); }
inline Expr minimum(const Expr& a, const Expr& b) { return apply(Op::kMinimum, a, b); }
inline Expr make_complex(const Expr& re, const Expr& im) { return apply(Op::kMakeComplex, re, im); }

// coefficients[0] + coefficients[1] * x + ...
Expr polynomial(const Expr& x, std::span<const double> coefficients);

// The 64 random bits at an int64 counter of a Generator's sequence.
inline Expr random_bits(const Expr& counter) { return apply(Op::kRandomBits, counter); }
// `count` of those bits, starting at bit `first`, as a number in [0, 1).
Expr unit_fraction(const Expr& bits, int first, int count, DType dtype);

}  // namespace weft::kernels
