#include "weft/kernels/expr_math.h"

#include <cmath>
#include <numbers>

namespace weft::kernels {
namespace {

bool complex(const Expr& x) { return is_complex(x.dtype()); }
Expr times_i(const Expr& z) { return make_complex(-imag(z), real(z)); }
Expr over_i(const Expr& z) { return make_complex(imag(z), -real(z)); }
// Unlike 1 + z, it keeps the sign of a zero imaginary part.
Expr one_plus(const Expr& z) { return make_complex(1 + real(z), imag(z)); }
Expr asinh(const Expr& x) { return sign(x) * log1p(abs(x) + abs(x) * (abs(x) / (1 + hypot(x, 1)))); }
Expr rounded(Op op, const Expr& x) { return is_inexact(x.dtype()) ? apply(op, x) : x; }

// Zero times infinity stays zero, so that a real argument gives a real result.
Expr scale(const Expr& factor, const Expr& magnitude) { return where(factor == 0, factor, factor * magnitude); }

Expr nonzero_divisor(const Expr& b) { return cast(require(b, b != 0, 0, "integer division by {}"), b.dtype()); }

}  // namespace

Expr abs(const Expr& x) { return complex(x) ? hypot(real(x), imag(x)) : apply(Op::kAbs, x); }
Expr real(const Expr& x) { return complex(x) ? apply(Op::kReal, x) : x; }
Expr imag(const Expr& x) { return complex(x) ? apply(Op::kImag, x) : zeros_like(x); }
Expr conj(const Expr& x) { return complex(x) ? make_complex(real(x), -imag(x)) : x; }

Expr angle(const Expr& x) { return complex(x) ? atan2(imag(x), real(x)) : apply(Op::kAngle, x); }

Expr exp(const Expr& x) {
  if (!complex(x)) return apply(Op::kExp, x);
  return make_complex(exp(real(x)) * cos(imag(x)), scale(sin(imag(x)), exp(real(x))));
}

Expr log(const Expr& x) { return complex(x) ? make_complex(log(abs(x)), angle(x)) : apply(Op::kLog, x); }

Expr expm1(const Expr& x) {
  if (!complex(x)) return apply(Op::kExpm1, x);
  return make_complex(expm1(real(x)) * cos(imag(x)) - 2 * square(sin(imag(x) / 2)), imag(exp(x)));
}

Expr log1p(const Expr& x) {
  if (!complex(x)) return apply(Op::kLog1p, x);
  const Expr re = real(x), im = imag(x);
  return make_complex(where(abs(x) < 0.5, log1p(re * (2 + re) + im * im) / 2, log(hypot(1 + re, im))),
                      atan2(im, 1 + re));
}

Expr log2(const Expr& x) { return complex(x) ? log(x) * std::numbers::log2e : apply(Op::kLog2, x); }

// The complex forms of these two are Kahan's, which are right on the branch cuts.
Expr asin(const Expr& x) {
  if (!complex(x)) return apply(Op::kAsin, x);
  const Expr below = sqrt(one_plus(-x)), above = sqrt(one_plus(x));
  return make_complex(atan2(real(x), real(below * above)), asinh(imag(conj(below) * above)));
}

Expr acos(const Expr& x) {
  if (!complex(x)) return apply(Op::kAcos, x);
  return make_complex(2 * atan2(real(sqrt(one_plus(-x))), real(sqrt(one_plus(x)))), -imag(asin(x)));
}

Expr atan(const Expr& x) {
  if (!complex(x)) return apply(Op::kAtan, x);
  const Expr twice = over_i(log1p(times_i(x)) - log1p(-times_i(x)));
  return make_complex(real(twice) / 2, imag(twice) / 2);
}

Expr sqrt(const Expr& x) {
  if (!complex(x)) return apply(Op::kSqrt, x);
  // The larger part is a sum and the smaller a quotient, so neither cancels. 1 / im tells -0 from 0 on the cut.
  const Expr re = real(x), im = imag(x);
  const Expr larger = sqrt(0.5 * abs(re) + 0.5 * abs(x));
  const Expr smaller = where(larger == 0, 0, abs(im) / (2 * larger));
  const Expr height = where(re >= 0, smaller, larger);
  return make_complex(where(re >= 0, larger, smaller), where((im < 0) | (1 / im < 0), -height, height));
}

Expr rsqrt(const Expr& x) { return complex(x) ? 1 / sqrt(x) : apply(Op::kRsqrt, x); }
Expr sin(const Expr& x) { return complex(x) ? over_i(sinh(times_i(x))) : apply(Op::kSin, x); }
Expr cos(const Expr& x) { return complex(x) ? cosh(times_i(x)) : apply(Op::kCos, x); }
Expr tan(const Expr& x) { return complex(x) ? over_i(tanh(times_i(x))) : apply(Op::kTan, x); }

Expr sinh(const Expr& x) {
  if (!complex(x)) return apply(Op::kSinh, x);
  return make_complex(sinh(real(x)) * cos(imag(x)), scale(sin(imag(x)), cosh(real(x))));
}

Expr cosh(const Expr& x) {
  if (!complex(x)) return apply(Op::kCosh, x);
  return make_complex(cosh(real(x)) * cos(imag(x)), scale(sin(imag(x)), sinh(real(x))));
}

Expr tanh(const Expr& x) {
  if (!complex(x)) return apply(Op::kTanh, x);
  // The addition formula, whose parts stay finite where sinh and cosh overflow.
  const Expr a = tanh(real(x)), b = tan(imag(x));
  return make_complex(a, b) / make_complex(1, a * b);
}

Expr sigmoid(const Expr& x) { return 1 / (1 + exp(-x)); }

Expr pow(const Expr& base, const Expr& exponent) {
  if (complex(base) || complex(exponent)) {
    return where(exponent == 0, 1, where((base == 0) & (real(exponent) > 0), 0, exp(exponent * log(base))));
  }
  return apply(is_inexact(base.dtype()) || is_inexact(exponent.dtype()) ? Op::kPow : Op::kIntegerPower, base, exponent);
}

Expr sgn(const Expr& x) { return complex(x) ? where(x == 0, x, x / abs(x)) : sign(x); }
Expr isnan(const Expr& x) { return x != x; }
Expr isinf(const Expr& x) { return complex(x) ? isinf(real(x)) | isinf(imag(x)) : abs(x) == kInfinity; }

Expr floor(const Expr& x) { return rounded(Op::kFloor, x); }
Expr ceil(const Expr& x) { return rounded(Op::kCeil, x); }
Expr round(const Expr& x) { return rounded(Op::kRound, x); }
Expr trunc(const Expr& x) { return rounded(Op::kTrunc, x); }

Expr remainder(const Expr& a, const Expr& b) {
  if (!is_inexact(a.dtype())) return a - floor_divide(a, b) * b;
  const Expr rest = apply(Op::kFmod, a, b);
  return where((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest);
}

Expr floor_divide(const Expr& a, const Expr& b) {
  if (!is_inexact(a.dtype())) return apply(Op::kFloorQuotient, a, nonzero_divisor(b));
  // Not floor(a / b), which is one too large where the quotient rounds up to a whole number.
  const Expr rest = apply(Op::kFmod, a, b);
  const Expr toward_zero = round((a - rest) / b);
  return where(b == 0, a / b, where((rest != 0) & ((rest < 0) ^ (b < 0)), toward_zero - 1, toward_zero));
}

// Without branches or loops, so that it vectorizes and fuses.
Expr digamma(const Expr& x) {
  // The Bernoulli numbers B(2k) over 2k.
  constexpr std::array kSeries = {1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760, 1. / 12};
  const bool is_double = x.dtype() == kFloat64;
  // The recurrence carries the argument up to where the asymptotic series is exact.
  const int steps = is_double ? 12 : 4;
  const Expr reflects = x < 0, start = where(reflects, 1 - x, x);
  const Expr end = start + steps, inverse = 1 / end;
  Expr tail = inverse * (0.5 + inverse * polynomial(square(inverse), std::span(kSeries).first(is_double ? 7 : 5)));
  for (int step = steps - 1; step > 0; --step) tail = tail + 1 / (start + step);
  const Expr positive = (log(end) - tail) - 1 / start, offset = x - round(x);
  const Expr reflected = positive - std::numbers::pi / tan(std::numbers::pi * offset);
  return where(reflects, where(offset == 0, kNaN, reflected), positive);
}

Expr polynomial(const Expr& x, std::span<const double> coefficients) {
  return coefficients.size() == 1 ? Expr(coefficients[0])
                                  : coefficients[0] + x * polynomial(x, coefficients.subspan(1));
}

Expr unit_fraction(const Expr& bits, int first, int count, DType dtype) {
  const Expr field = (bits >> first) & ((int64_t{1} << count) - 1);
  return cast(count < 32 ? cast(field, kInt32) : field, dtype) * std::ldexp(1.0, -count);
}

}  // namespace weft::kernels
