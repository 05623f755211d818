// The float32 functions that models spend their time in. Inlined in a loop, they are faster than SLEEF's.
// Every polynomial is a minimax fit, with its highest power first.

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "weft/kernels/cpu/isa.h"
#include "weft/kernels/cpu/loops.h"

namespace weft::kernels::cpu {
namespace {

constexpr int kMantissaBits = FLT_MANT_DIG - 1;
// The first has few bits, so that its product with an exponent is exact.
constexpr float kLn2Start = 0x1.62e4p-1F, kLn2Rest = static_cast<float>(std::numbers::ln2 - kLn2Start);

template <size_t kCount>
float polynomial(float x, const std::array<float, kCount>& terms) {
  float sum = terms[0];
#pragma GCC unroll 16
  for (size_t i = 1; i < kCount; ++i) sum = std::fma(sum, x, terms[i]);
  return sum;
}

float power_of_two(int exponent) { return std::bit_cast<float>((exponent + 127) << kMantissaBits); }

// exp(x) = 2^exponent * (1 + f).
struct Exponential {
  int exponent;
  float f;
};

Exponential split_exponential(float x) {
  // (exp(r) - 1 - r) / r^2.
  static constexpr std::array kTail = {0.0013820911F, 0.00836867F, 0.041668262F, 0.16666521F, 0.49999994F};
  // Adding this rounds to a whole number, and leaves it in the low bits.
  constexpr float kShift = 0x1.8p23F;
  const float shifted = std::fma(x, std::numbers::log2e_v<float>, kShift), n = shifted - kShift;
  const float r = std::fma(n, -kLn2Rest, std::fma(n, -kLn2Start, x));
  return {std::bit_cast<int>(shifted) - std::bit_cast<int>(kShift), std::fma(r * r, polynomial(r, kTail), r)};
}

float fitted_exp(float x) {
  constexpr float kUnderflows = -104, kOverflows = 89;
  // Working out a result that underflows is very slow, and a masked softmax has many.
  const auto [exponent, f] = split_exponential(x < kUnderflows ? 0 : std::min(x, kOverflows));
  // In two steps, since the whole power may be out of range.
  const int half = exponent >> 1;
  return x < kUnderflows ? 0 : (1 + f) * power_of_two(half) * power_of_two(exponent - half);
}

float fitted_tanh(float x) {
  constexpr float kRoundsToOne = 10;
  const auto [exponent, f] = split_exponential(2 * std::min(std::abs(x), kRoundsToOne));
  const float power = power_of_two(exponent), expm1 = std::fma(power, f, power - 1);
  return std::copysign(expm1 / (expm1 + 2), x);
}

// x = 2^exponent * (1 + f), and log(1 + f) = f + tail.
struct Logarithm {
  float exponent, f, tail;
};

Logarithm split_logarithm(float x) {
  // (log(1 + f) - f) / f^2, for 1 + f from sqrt(1/2) to sqrt(2).
  static constexpr std::array kTail = {-0.0762317F, 0.12914729F, -0.132475F,  0.14180596F, -0.1660843F,
                                       0.20002013F, -0.2500161F, 0.33333325F, -0.49999988F};
  constexpr int kLeast = std::bit_cast<int>(std::numbers::sqrt2_v<float> / 2);
  const int lift = x < FLT_MIN ? kMantissaBits : 0;
  // For a negative x this wraps, and the result is not used.
  const int bits = std::bit_cast<int>(x * power_of_two(lift)), exponent = (bits - kLeast) >> kMantissaBits;
  const float f = std::bit_cast<float>(bits - (exponent << kMantissaBits)) - 1;
  return {static_cast<float>(exponent - lift), f, f * f * polynomial(f, kTail)};
}

float or_special_logarithm(float x, float ordinary) {
  const float unless_positive = x == 0 ? -INFINITY : NAN;
  return x > 0 ? (x == INFINITY ? x : ordinary) : unless_positive;
}

float fitted_log(float x) {
  const auto [exponent, f, tail] = split_logarithm(x);
  return or_special_logarithm(x, std::fma(exponent, kLn2Start, f + std::fma(exponent, kLn2Rest, tail)));
}

float fitted_log2(float x) {
  constexpr auto kLog2eLessOne = static_cast<float>(std::numbers::log2e - 1);
  const auto [exponent, f, tail] = split_logarithm(x);
  return or_special_logarithm(x, exponent + (f + std::fma(f + tail, kLog2eLessOne, tail)));
}

// Within 4e-7 relative.
float fitted_erf(float x) {
  // erf(x) / x, as a quotient of polynomials in x^2.
  static constexpr std::array kAbove = {6.57193652e-6F, 4.05288044e-4F, 4.19192489e-3F,
                                        5.55687242e-2F, 0.192424543F,   1.12837917F};
  static constexpr std::array kBelow = {
      2.48050051e-7F, 7.09920612e-5F, 1.40641738e-3F, 1.62064584e-2F, 0.117201008F, 0.503865231F, 1.F};
  constexpr float kRoundsToOne = 3.92F;
  const float quotient = std::abs(x) * polynomial(x * x, kAbove) / polynomial(x * x, kBelow);
  return std::copysign(std::abs(x) >= kRoundsToOne ? 1 : std::min(quotient, 1.F), x);
}

template <float (*kFunction)(float)>
void map(void* out, const void* in, const void* /*b*/, const void* /*c*/, int64_t count) {
  const auto* arguments = static_cast<const float*>(in);
  auto* results = static_cast<float*>(out);
  const auto run = [&](int64_t first, int64_t length) {
#pragma GCC ivdep
    for (int64_t i = first; i < first + length; ++i) results[i] = kFunction(arguments[i]);
  };
  constexpr int64_t kLine = kCacheLineBytes / sizeof(float), kBlock = 4 * kLine;
  int64_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    for (int64_t line = done; line < done + kBlock; line += kLine) {
      prefetch_ahead(arguments + line);
      prefetch_ahead(results + line);
    }
    run(done, kBlock);
  }
  run(done, count - done);
}

// Older processors have no fused multiply-add.
template <float (*kFunction)(float)>
MapLoop loop_of() {
  return for_host_isa<MapLoop>(nullptr, &Clones<&map<kFunction>>::avx2, &Clones<&map<kFunction>>::avx512);
}

}  // namespace

MapLoop float32_loop(Op op) {
  switch (op) {
    case Op::kExp: return loop_of<fitted_exp>();
    case Op::kLog: return loop_of<fitted_log>();
    case Op::kLog2: return loop_of<fitted_log2>();
    case Op::kTanh: return loop_of<fitted_tanh>();
    case Op::kErf: return loop_of<fitted_erf>();
    default: return nullptr;
  }
}

}  // namespace weft::kernels::cpu
