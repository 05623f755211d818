#include <numbers>

#include "weft/core/tensor_factory.h"
#include "weft/ops/pointwise_op.h"

namespace weft {
namespace {

constexpr Typing kToRealTyping{kNumberTyping.domain, false, Typing::kReal};
constexpr std::complex<double> kI(0, 1);

using weft::polygamma;
Tensor polygamma(const Tensor& order, const Tensor& x);

// clang-format off
constinit const PointwiseOp kAbs("abs", kToRealTyping, [](Expr x) { return abs(x); },
    [](const auto& v) { return v.grad * sgn(v.x); });
constinit const PointwiseOp kNeg("neg", kNumberTyping, [](Expr x) { return -x; },
    [](const auto& v) { return -v.grad; });
constinit const PointwiseOp kSign("sign", kOrderedTyping, [](Expr x) { return sign(x); }, kFlat);
constinit const PointwiseOp kSgn("sgn", kAnyTyping, [](Expr x) { return sgn(x); },
    [](const auto& v) { return where(v.x == 0, 0, (v.grad - square(v.out) * conj(v.grad)) / (2 * abs(v.x))); });
constinit const PointwiseOp kSquare("square", kNumberTyping, [](Expr x) { return x * x; },
    [](const auto& v) { return v.grad * conj(2 * v.x); });
constinit const PointwiseOp kReciprocal("reciprocal", kFloatTyping, [](Expr x) { return 1 / x; },
    [](const auto& v) { return -v.grad * conj(square(v.out)); });
constinit const PointwiseOp kSqrt("sqrt", kFloatTyping, [](Expr x) { return sqrt(x); },
    [](const auto& v) { return v.grad / conj(2 * v.out); });
constinit const PointwiseOp kRsqrt("rsqrt", kFloatTyping, [](Expr x) { return rsqrt(x); },
    [](const auto& v) { return -0.5 * v.grad * conj(square(v.out) * v.out); });

constinit const PointwiseOp kExp("exp", kFloatTyping, [](Expr x) { return exp(x); },
    [](const auto& v) { return v.grad * conj(v.out); });
constinit const PointwiseOp kExpm1("expm1", kFloatTyping, [](Expr x) { return expm1(x); },
    [](const auto& v) { return v.grad * conj(exp(v.x)); });
constinit const PointwiseOp kLog("log", kFloatTyping, [](Expr x) { return log(x); },
    [](const auto& v) { return v.grad / conj(v.x); });
constinit const PointwiseOp kLog1p("log1p", kFloatTyping, [](Expr x) { return log1p(x); },
    [](const auto& v) { return v.grad / conj(1 + v.x); });
constinit const PointwiseOp kLog2("log2", kFloatTyping, [](Expr x) { return log2(x); },
    [](const auto& v) { return v.grad / conj(v.x * std::numbers::ln2); });

constinit const PointwiseOp kSin("sin", kFloatTyping, [](Expr x) { return sin(x); },
    [](const auto& v) { return v.grad * conj(cos(v.x)); });
constinit const PointwiseOp kCos("cos", kFloatTyping, [](Expr x) { return cos(x); },
    [](const auto& v) { return -v.grad * conj(sin(v.x)); });
constinit const PointwiseOp kTan("tan", kFloatTyping, [](Expr x) { return tan(x); },
    [](const auto& v) { return v.grad * conj(1 + square(v.out)); });
constinit const PointwiseOp kAsin("asin", kFloatTyping, [](Expr x) { return asin(x); },
    [](const auto& v) { return v.grad * conj(rsqrt((1 - v.x) * (1 + v.x))); });
constinit const PointwiseOp kAcos("acos", kFloatTyping, [](Expr x) { return acos(x); },
    [](const auto& v) { return -v.grad * conj(rsqrt((1 - v.x) * (1 + v.x))); });
constinit const PointwiseOp kAtan("atan", kFloatTyping, [](Expr x) { return atan(x); },
    [](const auto& v) { return v.grad / conj(1 + square(v.x)); });
constinit const PointwiseOp kSinh("sinh", kFloatTyping, [](Expr x) { return sinh(x); },
    [](const auto& v) { return v.grad * conj(cosh(v.x)); });
constinit const PointwiseOp kCosh("cosh", kFloatTyping, [](Expr x) { return cosh(x); },
    [](const auto& v) { return v.grad * conj(sinh(v.x)); });
constinit const PointwiseOp kTanh("tanh", kFloatTyping, [](Expr x) { return tanh(x); },
    [](const auto& v) { return v.grad * conj(1 - square(v.out)); });
constinit const PointwiseOp kSigmoid("sigmoid", kFloatTyping, [](Expr x) { return sigmoid(x); },
    [](const auto& v) { return v.grad * conj(v.out * (1 - v.out)); });

constinit const PointwiseOp kErf("erf", kRealFloatTyping, [](Expr x) { return erf(x); },
    [](const auto& v) { return v.grad * (2 * std::numbers::inv_sqrtpi) * exp(-square(v.x)); });
constinit const PointwiseOp kLgamma("lgamma", kRealFloatTyping, [](Expr x) { return lgamma(x); },
    [](const auto& v) { return v.grad * digamma(v.x); });
constinit const PointwiseOp kDigamma("digamma", kRealFloatTyping, [](Expr x) { return digamma(x); },
    [](const auto& v) { return v.grad * polygamma(1, v.x); });
constinit const PointwiseOp kPolygamma("polygamma", kRealFloatTyping, [](Expr x, Expr n) { return polygamma(n, x); },
    [](const auto& v) { return v.grad * polygamma(v.y + 1, v.x); });

constinit const PointwiseOp kFloor("floor", kRealTyping, [](Expr x) { return floor(x); }, kFlat);
constinit const PointwiseOp kCeil("ceil", kRealTyping, [](Expr x) { return ceil(x); }, kFlat);
constinit const PointwiseOp kRound("round", kRealTyping, [](Expr x) { return round(x); }, kFlat);
constinit const PointwiseOp kTrunc("trunc", kRealTyping, [](Expr x) { return trunc(x); }, kFlat);

constinit const PointwiseOp kReal("real", kToRealTyping, [](Expr x) { return real(x); }, kUnchanged);
constinit const PointwiseOp kImag("imag", {kernels::kComplexes, false, Typing::kReal}, [](Expr x) { return imag(x); },
    [](const auto& v) { return v.grad * kI; });
constinit const PointwiseOp kConj("conj", kAnyTyping, [](Expr x) { return conj(x); },
    [](const auto& v) { return conj(v.grad); });
constinit const PointwiseOp kAngle("angle", {kAnyDomain, true, Typing::kReal}, [](Expr x) { return angle(x); },
    [](const auto& v) { return where(v.x == 0, 0, v.grad * kI / conj(v.x)); });

constinit const PointwiseOp kIsNan("isnan", kTestTyping, [](Expr x) { return isnan(x); });
constinit const PointwiseOp kIsInf("isinf", kTestTyping, [](Expr x) { return isinf(x); });
constinit const PointwiseOp kIsFinite("isfinite", kTestTyping, [](Expr x) { return !(isnan(x) | isinf(x)); });
constinit const PointwiseOp kLogicalNot("logical_not", kTestTyping, [](Expr x) { return !x; });
constinit const PointwiseOp kBitwiseNot("bitwise_not", kBitsTyping,
    [](Expr x) { return x.dtype() == kBool ? !x : x ^ -1; });
// clang-format on

Tensor polygamma(const Tensor& order, const Tensor& x) { return kPolygamma({x, order}); }

bool has_imaginary_part(const char* op, const Tensor& x) {
  check_defined(op, x);
  return is_complex(x.dtype());
}

}  // namespace

Tensor abs(const Tensor& x) { return kAbs({x}); }
Tensor neg(const Tensor& x) { return kNeg({x}); }
Tensor sign(const Tensor& x) { return kSign({x}); }
Tensor sgn(const Tensor& x) { return kSgn({x}); }
Tensor square(const Tensor& x) { return kSquare({x}); }
Tensor reciprocal(const Tensor& x) { return kReciprocal({x}); }
Tensor sqrt(const Tensor& x) { return kSqrt({x}); }
Tensor rsqrt(const Tensor& x) { return kRsqrt({x}); }
Tensor exp(const Tensor& x) { return kExp({x}); }
Tensor expm1(const Tensor& x) { return kExpm1({x}); }
Tensor log(const Tensor& x) { return kLog({x}); }
Tensor log1p(const Tensor& x) { return kLog1p({x}); }
Tensor log2(const Tensor& x) { return kLog2({x}); }
Tensor sin(const Tensor& x) { return kSin({x}); }
Tensor cos(const Tensor& x) { return kCos({x}); }
Tensor tan(const Tensor& x) { return kTan({x}); }
Tensor asin(const Tensor& x) { return kAsin({x}); }
Tensor acos(const Tensor& x) { return kAcos({x}); }
Tensor atan(const Tensor& x) { return kAtan({x}); }
Tensor sinh(const Tensor& x) { return kSinh({x}); }
Tensor cosh(const Tensor& x) { return kCosh({x}); }
Tensor tanh(const Tensor& x) { return kTanh({x}); }
Tensor sigmoid(const Tensor& x) { return kSigmoid({x}); }
Tensor erf(const Tensor& x) { return kErf({x}); }
Tensor lgamma(const Tensor& x) { return kLgamma({x}); }
Tensor floor(const Tensor& x) { return kFloor({x}); }
Tensor ceil(const Tensor& x) { return kCeil({x}); }
Tensor round(const Tensor& x) { return kRound({x}); }
Tensor trunc(const Tensor& x) { return kTrunc({x}); }
Tensor imag(const Tensor& x) { return kImag({x}); }
Tensor angle(const Tensor& x) { return kAngle({x}); }
Tensor isnan(const Tensor& x) { return kIsNan({x}); }
Tensor isinf(const Tensor& x) { return kIsInf({x}); }
Tensor isfinite(const Tensor& x) { return kIsFinite({x}); }
Tensor logical_not(const Tensor& x) { return kLogicalNot({x}); }
Tensor bitwise_not(const Tensor& x) { return kBitwiseNot({x}); }
Tensor real(const Tensor& x) { return has_imaginary_part("real", x) ? kReal({x}) : x; }
Tensor conj(const Tensor& x) { return has_imaginary_part("conj", x) ? kConj({x}) : x; }

Tensor digamma(const Tensor& x) { return kDigamma({x}); }

Tensor polygamma(int order, const Tensor& x) {
  // Past this, order! overflows.
  if (order < 0 || order > 170) fail("polygamma", "the order must be from 0 to 170, but is ", order);
  return order == 0 ? digamma(x) : kPolygamma({x, order});
}

const Tensor& Tensor::neg_() const { return kNeg.in_place(*this, {*this}); }
const Tensor& Tensor::abs_() const { return kAbs.in_place(*this, {*this}); }
const Tensor& Tensor::exp_() const { return kExp.in_place(*this, {*this}); }
const Tensor& Tensor::log_() const { return kLog.in_place(*this, {*this}); }
const Tensor& Tensor::sqrt_() const { return kSqrt.in_place(*this, {*this}); }
const Tensor& Tensor::tanh_() const { return kTanh.in_place(*this, {*this}); }
const Tensor& Tensor::sigmoid_() const { return kSigmoid.in_place(*this, {*this}); }

}  // namespace weft
