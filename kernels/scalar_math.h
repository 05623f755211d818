#pragma once

// The arithmetic of every generated kernel, one element at a time. The host compiler vectorizes these functions and
// NVRTC receives this file as text. exp, log and their kin come from SLEEF on the CPU and CUDA's library on a GPU.

#include <cmath>

#include "weft/core/half.h"
#include "weft/core/random_bits.h"

namespace weft::math {

#ifdef __CUDACC_RTC__
using ::ceil, ::floor, ::log, ::pow, ::rint, ::rsqrt, ::sqrt, ::trunc;
#else
using std::ceil, std::floor, std::log, std::pow, std::rint, std::sqrt, std::trunc;
template <class T>
T rsqrt(T x) {
  return 1 / sqrt(x);
}
#endif

template <class T>
struct Complex {
  T re, im;

  friend Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend Complex operator*(Complex a, Complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
  // Smith's method, which does not square the divisor and so does not overflow early.
  friend Complex operator/(Complex a, Complex b) {
    if (b.im == 0) return {a.re / b.re, a.im / b.re};
    const bool wide = (b.re < 0 ? -b.re : b.re) >= (b.im < 0 ? -b.im : b.im);
    const T ratio = wide ? b.im / b.re : b.re / b.im;
    const T scale = wide ? b.re + b.im * ratio : b.im + b.re * ratio;
    if (wide) return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
    return {(a.re * ratio + a.im) / scale, (a.im * ratio - a.re) / scale};
  }
  friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
};

template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<Complex<T>> = true;
template <class T>
inline constexpr bool kIsBool = false;
template <>
inline constexpr bool kIsBool<bool> = true;

// A complex number converts to a real one by its real part.
template <class To, class From>
To cast(From x) {
  if constexpr (kIsBool<To>) {
    return !(x == From{});
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {static_cast<decltype(To::re)>(x.re), static_cast<decltype(To::re)>(x.im)};
  } else if constexpr (kIsComplex<To>) {
    return {static_cast<decltype(To::re)>(x), 0};
  } else if constexpr (kIsComplex<From>) {
    return static_cast<To>(x.re);
  } else {
    return static_cast<To>(x);
  }
}

// A real number is its own.
template <class T>
T conjugate(T x) {
  if constexpr (kIsComplex<T>) x.im = -x.im;
  return x;
}

// clang-format off
template <class T> T neg(T x) { return -x; }
template <class T> T abs(T x) { return x <= 0 ? 0 - x : x; }
template <class T> T sign(T x) { return x > 0 ? T{1} : x < 0 ? T{-1} : T{0}; }
template <class T> T angle(T x) { return x < 0 ? static_cast<T>(3.14159265358979323846) : x == x ? T{0} : x; }
template <class T> T round(T x) { return rint(x); }
template <class T> T real(Complex<T> z) { return z.re; }
template <class T> T imag(Complex<T> z) { return z.im; }
template <class T> Complex<T> make_complex(T re, T im) { return {re, im}; }

template <class T> T add(T a, T b) { return a + b; }
template <class T> T sub(T a, T b) { return a - b; }
template <class T> T mul(T a, T b) { return a * b; }
template <class T> T div(T a, T b) { return a / b; }
// Both pass on a NaN.
template <class T> T maximum(T a, T b) { return (a > b) | (a != a) ? a : b; }
template <class T> T minimum(T a, T b) { return (a < b) | (a != a) ? a : b; }

template <class T> bool eq(T a, T b) { return a == b; }
template <class T> bool ne(T a, T b) { return !(a == b); }
template <class T> bool lt(T a, T b) { return a < b; }
template <class T> bool le(T a, T b) { return a <= b; }
template <class T> bool logical_not(T x) { return !x; }
template <class T> bool logical_and(T a, T b) { return a & b; }
template <class T> bool logical_or(T a, T b) { return a | b; }

template <class T> T bit_and(T a, T b) { return a & b; }
template <class T> T bit_or(T a, T b) { return a | b; }
template <class T> T bit_xor(T a, T b) { return a ^ b; }
template <class T> T shift_right(T a, T count) { return a >> count; }
template <class T> T random_bits(T counter) { return static_cast<T>(splitmix64(counter)); }

template <class T> T where(bool condition, T a, T b) { return condition ? a : b; }
// clang-format on

// Rounds toward minus infinity. Dividing by 0 gives 0, and the smallest integer over -1 wraps, instead of trapping.
template <class T>
T floor_quotient(T a, T b) {
  if (b == 0 || b == -1) return a * b;
  const T quotient = a / b;
  return quotient * b != a && (a < 0) != (b < 0) ? quotient - 1 : quotient;
}

template <class T>
T integer_power(T base, T exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  T result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 0 ? 1 : base;
  return result;
}

// polygamma of an order n > 0 at x > 0: the recurrence carries x up to where the asymptotic series is exact.
inline double positive_polygamma(int n, double x) {
  constexpr double kBernoulliOverFactorial[] = {
      1. / 12, -1. / 720, 1. / 30240, -1. / 1209600, 1. / 47900160, -691. / 1307674368000, 1. / 74724249600};
  const auto order = static_cast<double>(n);
  double sum = 0;
  while (x < 12 + 2 * order) {
    sum += pow(x, -order - 1);
    x += 1;
  }
  const double inverse = 1 / x, power = pow(x, -order);
  sum += power / order + power * inverse / 2;
  double term = (order + 1) * power * (inverse * inverse);
  for (int k = 0; k < 7; ++k) {
    sum += kBernoulliOverFactorial[k] * term;
    term *= (order + 2 * k + 2) * (order + 2 * k + 3) * (inverse * inverse);
  }
  for (int k = 1; k <= n; ++k) sum *= -k;
  return -sum;
}

// Derivative `order` of digamma, from the first on.
template <class T>
T polygamma(T order, T x) {
  const int n = static_cast<int>(order);
  const auto wide = static_cast<double>(x);
  if (!(wide <= 0)) return static_cast<T>(positive_polygamma(n, wide));
  // Reflection: f(x) - (-1)^n f(1 - x) has period 1, so it can be evaluated at x's fraction.
  const double fraction = wide - floor(wide), mirror = n % 2 == 0 ? 1 : -1;
  return static_cast<T>(positive_polygamma(n, fraction) +
                        mirror * (positive_polygamma(n, 1 - wide) - positive_polygamma(n, 1 - fraction)));
}

}  // namespace weft::math
