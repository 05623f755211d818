#include <cmath>

#include "weft/ops/records/records.h"
#include "weft/tests/oracles.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using Real = double (*)(double);
using Binary = Tensor (*)(const Operand&, const Operand&);

OpRecord unary(const char* name, DTypes dtypes, Tensor (*op)(const Tensor&), Complex (*oracle)(Complex),
               double low = -2, double high = 2) {
  return {name,
          dtypes,
          [=](const Tensors& x) { return op(x[0]); },
          elementwise([=](const Values& x) { return oracle(x[0]); }),
          {{{{3, 4}, low, high}}}};
}

OpRecord real_unary(const char* name, DTypes dtypes, Tensor (*op)(const Tensor&), Real oracle, double low = -2,
                    double high = 2) {
  OpRecord record = unary(name, dtypes, op, nullptr, low, high);
  record.oracle = elementwise([=](const Values& x) { return oracle(x[0].real()); });
  return record;
}

OpRecord binary(const char* name, DTypes dtypes, Binary op, const std::function<Complex(Complex, Complex)>& oracle,
                double low = -3, double high = 3) {
  return {name,
          dtypes,
          [=](const Tensors& x) { return op(x[0], x[1]); },
          elementwise([=](const Values& x) { return oracle(x[0], x[1]); }),
          {{{{2, 4}, low, high}, {{2, 4}, low, high}}, {{{2, 1, 3}, low, high}, {{2, 1}, low, high}}}};
}

OpRecord real_binary(const char* name, DTypes dtypes, Binary op, double (*oracle)(double, double), double low = -3,
                     double high = 3) {
  return binary(name, dtypes, op, [=](Complex a, Complex b) { return oracle(a.real(), b.real()); }, low, high);
}

OpRecord flat(OpRecord record) {
  record.has_gradient = false;
  return record;
}

// The series sum of 1 / (x + k)^2, with its tail as an integral and two corrections.
double trigamma(double x) {
  double sum = 0;
  for (int k = 0; k < 2000; ++k) sum += 1 / ((x + k) * (x + k));
  const double end = x + 2000;
  return sum + 1 / end + 0.5 / (end * end) + 1 / (6 * end * end * end);
}

double digamma_series(double x) {
  long double sum = 0;
  for (int k = 0; k < 2000; ++k) sum += 1.0L / (x + k);
  const double end = x + 2000;
  return static_cast<double>(std::log(end) - 0.5 / end - 1 / (12 * end * end) - sum);
}

std::vector<OpRecord> unary_records() {
  return {
      unary("abs", kNumbers, abs, [](Complex x) -> Complex { return std::abs(x); }),
      unary("neg", kNumbers, neg, [](Complex x) { return -x; }),
      real_unary("sign", kOrdered, sign, [](double x) { return x == 0 ? 0 : std::copysign(1, x); }),
      unary("sgn", kEverything, sgn, [](Complex x) { return x == 0.0 ? x : x / std::abs(x); }),
      unary("square", kNumbers, square, [](Complex x) { return x * x; }),
      unary(
          "reciprocal", kEverything, reciprocal, [](Complex x) { return 1.0 / x; }, 0.5, 3),
      unary(
          "sqrt", kEverything, sqrt, [](Complex x) { return std::sqrt(x); }, 0.2, 4),
      unary(
          "rsqrt", kEverything, rsqrt, [](Complex x) { return 1.0 / std::sqrt(x); }, 0.2, 4),
      unary("exp", kEverything, exp, [](Complex x) { return std::exp(x); }),
      unary("expm1", kEverything, expm1, [](Complex x) { return std::exp(x) - 1.0; }),
      unary(
          "log", kEverything, log, [](Complex x) { return std::log(x); }, 0.2, 4),
      unary(
          "log1p", kEverything, log1p, [](Complex x) { return std::log(1.0 + x); }, -0.5, 3),
      unary(
          "log2", kEverything, log2, [](Complex x) { return std::log(x) / std::log(2.0); }, 0.2, 4),
      unary("sin", kEverything, sin, [](Complex x) { return std::sin(x); }),
      unary("cos", kEverything, cos, [](Complex x) { return std::cos(x); }),
      unary(
          "tan", kEverything, tan, [](Complex x) { return std::tan(x); }, -1, 1),
      unary(
          "asin", kEverything, asin, [](Complex x) { return std::asin(x); }, -0.9, 0.9),
      unary(
          "acos", kEverything, acos, [](Complex x) { return std::acos(x); }, -0.9, 0.9),
      unary("atan", kEverything, atan, [](Complex x) { return std::atan(x); }),
      unary("sinh", kEverything, sinh, [](Complex x) { return std::sinh(x); }),
      unary("cosh", kEverything, cosh, [](Complex x) { return std::cosh(x); }),
      unary("tanh", kEverything, tanh, [](Complex x) { return std::tanh(x); }),
      unary("sigmoid", kEverything, sigmoid, [](Complex x) { return 1.0 / (1.0 + std::exp(-x)); }),
      real_unary("erf", kOrdered, erf, std::erf),
      real_unary("lgamma", kOrdered, lgamma, std::lgamma, 0.3, 5),
      real_unary("lgamma/negative", kOrdered, lgamma, std::lgamma, -2.7, -2.3),
      real_unary("digamma", kOrdered, digamma, digamma_series, 0.3, 5),
      real_unary(
          "polygamma", kOrdered, [](const Tensor& x) { return polygamma(1, x); }, trigamma, 0.5, 5),
      real_unary("floor", kReals, floor, std::floor),
      real_unary("ceil", kReals, ceil, std::ceil),
      real_unary("round", kReals, round, std::nearbyint),
      real_unary("trunc", kReals, trunc, std::trunc),
      unary("real", kEverything, real, [](Complex x) -> Complex { return x.real(); }),
      unary("imag", kComplexes, imag, [](Complex x) -> Complex { return x.imag(); }),
      unary("conj", kEverything, conj, [](Complex x) { return std::conj(x); }),
      unary("angle", kEverything, angle, [](Complex x) -> Complex { return std::arg(x); }),
      flat(unary(
          "isnan", kEverything, [](const Tensor& x) { return isnan(x / x); },
          [](Complex x) -> Complex { return x == 0.0; })),
      flat(unary(
          "isinf", kEverything, [](const Tensor& x) { return isinf(x / 0); },
          [](Complex x) -> Complex { return x != 0.0; })),
      flat(unary(
          "isfinite", kEverything, [](const Tensor& x) { return isfinite(1 / x); },
          [](Complex x) -> Complex { return x != 0.0; })),
      flat(unary("logical_not", kEverything, logical_not, [](Complex x) -> Complex { return x == 0.0; })),
      flat(real_unary(
          "bitwise_not", kBools | kIntegers, [](const Tensor& x) { return ~x & true; },
          [](double x) -> double { return ~static_cast<int>(x) & 1; })),
  };
}

std::vector<OpRecord> binary_records() {
  constexpr DTypes kBits = kBools | kIntegers;
  return {
      binary("add", kEverything, add, std::plus()),
      binary("sub", kNumbers, sub, std::minus()),
      binary("mul", kEverything, mul, std::multiplies()),
      binary("div", kEverything, div, std::divides(), 0.5, 3),
      real_binary(
          "floor_divide", kReals, floor_divide, [](double a, double b) { return std::floor(a / b); }, 0.5, 9),
      real_binary(
          "remainder", kReals, remainder, [](double a, double b) { return a - b * std::floor(a / b); }, 0.5, 9),
      binary(
          "pow", kNumbers, pow,
          [](Complex a, Complex b) { return a.imag() == 0 ? std::pow(a.real(), b.real()) : std::pow(a, b); }, 0.5, 3),
      unary(
          "pow/cube", kNumbers | kBools, [](const Tensor& x) { return pow(x, 3); },
          [](Complex x) { return x * x * x; }),
      unary(
          "pow/of_number", kEverything, [](const Tensor& x) { return pow(1.5, x); },
          [](Complex x) { return std::pow(1.5, x); }),
      real_binary("atan2", kOrdered, atan2, std::atan2),
      real_binary("hypot", kOrdered, hypot, std::hypot),
      real_binary("maximum", kOrdered, maximum, std::fmax),
      real_binary("minimum", kOrdered, minimum, std::fmin),
      binary("make_complex", kFloats, make_complex, [](Complex a, Complex b) { return Complex(a.real(), b.real()); }),
      flat(binary("eq", kEverything, eq, std::equal_to())),
      flat(binary("ne", kEverything, ne, std::not_equal_to())),
      flat(real_binary("lt", kOrdered, lt, [](double a, double b) -> double { return a < b; })),
      flat(real_binary("le", kOrdered, le, [](double a, double b) -> double { return a <= b; })),
      flat(real_binary("gt", kOrdered, gt, [](double a, double b) -> double { return a > b; })),
      flat(real_binary("ge", kOrdered, ge, [](double a, double b) -> double { return a >= b; })),
      flat(binary("logical_and", kEverything, logical_and, [](Complex a, Complex b) { return a != 0.0 && b != 0.0; })),
      flat(binary("logical_or", kEverything, logical_or, [](Complex a, Complex b) { return a != 0.0 || b != 0.0; })),
      flat(binary("logical_xor", kEverything, logical_xor,
                  [](Complex a, Complex b) { return (a != 0.0) != (b != 0.0); })),
      flat(real_binary("bitwise_and", kBits, bitwise_and,
                       [](double a, double b) -> double { return static_cast<int>(a) & static_cast<int>(b); })),
      flat(real_binary("bitwise_or", kBits, bitwise_or,
                       [](double a, double b) -> double { return static_cast<int>(a) | static_cast<int>(b); })),
      flat(real_binary("bitwise_xor", kBits, bitwise_xor,
                       [](double a, double b) -> double { return static_cast<int>(a) ^ static_cast<int>(b); })),
  };
}

}  // namespace

std::vector<OpRecord> pointwise_records() {
  std::vector<OpRecord> records = {
      {"clamp",
       kOrdered,
       [](const Tensors& x) { return clamp(x[0], x[1], x[2]); },
       elementwise([](const Values& x) { return std::min(std::max(x[0].real(), x[1].real()), x[2].real()); }),
       {{{{3, 4}}, {{4}, -2, 0.5}, {{3, 1}, -0.5, 2}}}},
      {"clamp/below",
       kOrdered,
       [](const Tensors& x) { return clamp(x[0], x[1]); },
       elementwise([](const Values& x) { return std::max(x[0].real(), x[1].real()); }),
       {{{{3, 4}}, {{4}}}}},
      {"clamp/above",
       kOrdered,
       [](const Tensors& x) { return clamp(x[0], {}, 0.5); },
       elementwise([](const Values& x) { return std::min(x[0].real(), 0.5); }),
       {{{{3, 4}}}}},
      {"where",
       kEverything,
       [](const Tensors& x) { return where(x[0], x[1], x[2]); },
       elementwise([](const Values& x) { return x[0] != 0.0 ? x[1] : x[2]; }),
       {{mask({3, 4}), {{4}}, {{3, 1}}}}},
      {"masked_fill",
       kEverything,
       [](const Tensors& x) { return masked_fill(x[0], x[1], x[2]); },
       elementwise([](const Values& x) { return x[1] != 0.0 ? x[2] : x[0]; }),
       {{{{3, 4}}, mask({4}), {{}}}}},
      {"lerp",
       kInexact,
       [](const Tensors& x) { return lerp(x[0], x[1], x[2]); },
       elementwise([](const Values& x) { return x[0] + x[2] * (x[1] - x[0]); }),
       {{{{3, 4}}, {{4}}, {{3, 4}, 0, 1}}}},
      {"isclose",
       kEverything,
       [](const Tensors& x) { return isclose(x[0], x[1], {.rtol = 0.25, .atol = 0.5}); },
       elementwise([](const Values& x) { return std::abs(x[0] - x[1]) <= 0.5 + 0.25 * std::abs(x[1]); }),
       {{{{3, 4}}, {{4}}}},
       false},
      {"mul/in_place",
       kEverything,
       [](const Tensors& x) { return x[0].clone().mul_(x[1]); },
       elementwise([](const Values& x) { return x[0] * x[1]; }),
       {{{{3, 4}}, {{4}}}}},
      {"tanh/in_place",
       kInexact,
       [](const Tensors& x) { return x[0].clone().tanh_(); },
       elementwise([](const Values& x) { return std::tanh(x[0]); }),
       {{{{3, 4}}}}},
  };
  for (const auto& more : {unary_records(), binary_records()}) records.append_range(more);
  return records;
}

}  // namespace weft::testing
