#include "weft/core/tensor_factory.h"
#include "weft/ops/pointwise_op.h"

namespace weft {
namespace {

// clang-format off
constinit const PointwiseOp kAdd("add", kAnyTyping, [](Expr a, Expr b) { return a + b; }, kUnchanged, kUnchanged);
constinit const PointwiseOp kSub("sub", kNumberTyping, [](Expr a, Expr b) { return a - b; }, kUnchanged,
    [](const auto& v) { return -v.grad; });
constinit const PointwiseOp kMul("mul", kAnyTyping, [](Expr a, Expr b) { return a * b; },
    [](const auto& v) { return v.grad * conj(v.y); },
    [](const auto& v) { return v.grad * conj(v.x); });
constinit const PointwiseOp kDiv("div", kFloatTyping, [](Expr a, Expr b) { return a / b; },
    [](const auto& v) { return v.grad / conj(v.y); },
    [](const auto& v) { return -v.grad * conj(v.x / v.y / v.y); });
constinit const PointwiseOp kFloorDivide("floor_divide", kRealTyping,
    [](Expr a, Expr b) { return floor_divide(a, b); }, kFlat, kFlat);
constinit const PointwiseOp kRemainder("remainder", kRealTyping, [](Expr a, Expr b) { return remainder(a, b); },
    kUnchanged,
    [](const auto& v) { return -v.grad * floor_divide(v.x, v.y); });

// x^0 is constant even at x = 0, and so is 0^y for y >= 0.
constinit const PointwiseOp kPow("pow", kNumberTyping, [](Expr x, Expr y) { return pow(x, y); },
    [](const auto& v) { return v.grad * conj(v.y * pow(where((v.y == 0) & (v.x == 0), 1, v.x), v.y - 1)); },
    [](const auto& v) { return v.grad * conj(v.out * log(where((v.x == 0) & (real(v.y) >= 0), 1, v.x))); });
constinit const PointwiseOp kCube("pow", kNumberTyping, [](Expr x) { return x * x * x; },
    [](const auto& v) { return v.grad * conj(3 * square(v.x)); });

constinit const PointwiseOp kAtan2("atan2", kRealFloatTyping, [](Expr y, Expr x) { return atan2(y, x); },
    [](const auto& v) { return where((v.x == 0) & (v.y == 0), 0, v.grad * v.y / (square(v.x) + square(v.y))); },
    [](const auto& v) { return where((v.x == 0) & (v.y == 0), 0, -v.grad * v.x / (square(v.x) + square(v.y))); });
constinit const PointwiseOp kHypot("hypot", kRealFloatTyping, [](Expr a, Expr b) { return hypot(a, b); },
    [](const auto& v) { return where(v.out == 0, 0, v.grad * v.x / v.out); },
    [](const auto& v) { return where(v.out == 0, 0, v.grad * v.y / v.out); });
constinit const PointwiseOp kMakeComplex("make_complex", kAnyTyping,
    [](Expr re, Expr im, Expr /*unit*/) { return make_complex(real(re), real(im)); },
    kUnchanged,
    [](const auto& v) { return v.grad * conj(v.z); });

// Working from the nearer end keeps both ends exact.
constinit const PointwiseOp kLerp("lerp", {kernels::kReals | kernels::kComplexes},
    [](Expr a, Expr b, Expr t) { return where(abs(t) < 0.5, a, b) + where(abs(t) < 0.5, t, t - 1) * (b - a); },
    [](const auto& v) { return v.grad * conj(1 - v.z); },
    [](const auto& v) { return v.grad * conj(v.z); },
    [](const auto& v) { return v.grad * conj(v.y - v.x); });
// clang-format on

void check_integer_exponent(const Operand& base, const Operand& exponent) {
  if (exponent.is_tensor() || !base.is_tensor()) return;
  check_defined("pow", base.tensor());
  if (!is_inexact(result_type({base, exponent})) && exponent.scalar().to<int64_t>() < 0) {
    fail("pow", "an integer tensor cannot be raised to the negative power ", exponent.scalar());
  }
}

}  // namespace

Tensor add(const Operand& a, const Operand& b) { return kAdd({a, b}); }
Tensor sub(const Operand& a, const Operand& b) { return kSub({a, b}); }
Tensor mul(const Operand& a, const Operand& b) { return kMul({a, b}); }
Tensor div(const Operand& a, const Operand& b) { return kDiv({a, b}); }
Tensor floor_divide(const Operand& a, const Operand& b) { return kFloorDivide({a, b}); }
Tensor remainder(const Operand& a, const Operand& b) { return kRemainder({a, b}); }
Tensor atan2(const Operand& y, const Operand& x) { return kAtan2({y, x}); }
Tensor hypot(const Operand& a, const Operand& b) { return kHypot({a, b}); }
Tensor lerp(const Operand& start, const Operand& end, const Operand& weight) { return kLerp({start, end, weight}); }

Tensor make_complex(const Operand& real, const Operand& imag) {
  for (const Operand* part : {&real, &imag}) {
    if (part->is_tensor()) check_floating("make_complex", part->tensor());
  }
  return kMakeComplex({real, imag, std::complex<double>(0, 1)});
}

Tensor pow(const Operand& base, const Operand& exponent) {
  check_integer_exponent(base, exponent);
  // The general function costs tens of multiplications.
  if (base.is_tensor() && !exponent.is_tensor() && !is_complex(exponent.scalar().dtype()) &&
      is_inexact(base.tensor().dtype())) {
    const auto power = exponent.scalar().to<double>();
    if (power == 2) return square(base.tensor());
    if (power == 3) return kCube({base});
    if (power == 0.5) return sqrt(base.tensor());
    if (power == -0.5) return rsqrt(base.tensor());
    if (power == -1) return reciprocal(base.tensor());
  }
  return kPow({base, exponent});
}

const Tensor& Tensor::add_(const Operand& other) const { return kAdd.in_place(*this, {*this, other}); }
const Tensor& Tensor::sub_(const Operand& other) const { return kSub.in_place(*this, {*this, other}); }
const Tensor& Tensor::mul_(const Operand& other) const { return kMul.in_place(*this, {*this, other}); }
const Tensor& Tensor::div_(const Operand& other) const { return kDiv.in_place(*this, {*this, other}); }
const Tensor& Tensor::lerp_(const Operand& end, const Operand& weight) const {
  return kLerp.in_place(*this, {*this, end, weight});
}

const Tensor& Tensor::pow_(const Operand& exponent) const {
  check_integer_exponent(*this, exponent);
  return kPow.in_place(*this, {*this, exponent});
}

}  // namespace weft
