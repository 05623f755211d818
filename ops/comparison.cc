#include "weft/ops/making.h"
#include "weft/ops/pointwise_op.h"

namespace weft {
namespace {

using kernels::Builder;

constexpr Typing kOrderTestTyping{.domain = kOrdered, .result = Typing::kTruth};
constexpr Typing kMaskedTyping{.domain = kAnyDomain, .has_mask = true, .selects = true};

// clang-format off
constinit const PointwiseOp kEq("eq", kTestTyping, [](Expr a, Expr b) { return a == b; });
constinit const PointwiseOp kNe("ne", kTestTyping, [](Expr a, Expr b) { return a != b; });
constinit const PointwiseOp kLt("lt", kOrderTestTyping, [](Expr a, Expr b) { return a < b; });
constinit const PointwiseOp kLe("le", kOrderTestTyping, [](Expr a, Expr b) { return a <= b; });
constinit const PointwiseOp kGt("gt", kOrderTestTyping, [](Expr a, Expr b) { return a > b; });
constinit const PointwiseOp kGe("ge", kOrderTestTyping, [](Expr a, Expr b) { return a >= b; });
constinit const PointwiseOp kLogicalAnd("logical_and", kTestTyping, [](Expr a, Expr b) { return cast(a, kBool) & cast(b, kBool); });
constinit const PointwiseOp kLogicalOr("logical_or", kTestTyping, [](Expr a, Expr b) { return cast(a, kBool) | cast(b, kBool); });
constinit const PointwiseOp kLogicalXor("logical_xor", kTestTyping, [](Expr a, Expr b) { return cast(a, kBool) ^ cast(b, kBool); });
constinit const PointwiseOp kBitwiseAnd("bitwise_and", kBitsTyping, [](Expr a, Expr b) { return a & b; });
constinit const PointwiseOp kBitwiseOr("bitwise_or", kBitsTyping, [](Expr a, Expr b) { return a | b; });
constinit const PointwiseOp kBitwiseXor("bitwise_xor", kBitsTyping, [](Expr a, Expr b) { return a ^ b; });

// A tie shares the gradient.
constexpr auto kIfFirstLarger = [](const auto& v) { return where(v.x < v.y, 0, where(v.x == v.y, v.grad / 2, v.grad)); };
constexpr auto kIfFirstSmaller = [](const auto& v) { return where(v.x > v.y, 0, where(v.x == v.y, v.grad / 2, v.grad)); };
constinit const PointwiseOp kMaximum("maximum", kOrderedTyping, [](Expr a, Expr b) { return maximum(a, b); },
    kIfFirstLarger, kIfFirstSmaller);
constinit const PointwiseOp kMinimum("minimum", kOrderedTyping, [](Expr a, Expr b) { return minimum(a, b); },
    kIfFirstSmaller, kIfFirstLarger);

constinit const PointwiseOp kClamp("clamp", kOrderedTyping,
    [](Expr x, Expr low, Expr high) { return minimum(maximum(x, low), high); },
    [](const auto& v) { return where((v.x >= v.y) & (v.x <= v.z), v.grad, 0); },
    [](const auto& v) { return where((v.x < v.y) & (v.y < v.z), v.grad, 0); },
    [](const auto& v) { return where((v.x > v.z) | (v.z < v.y), v.grad, 0); });
constinit const PointwiseOp kClampBelow("clamp", kOrderedTyping, [](Expr x, Expr low) { return maximum(x, low); },
    [](const auto& v) { return where(v.x >= v.y, v.grad, 0); },
    [](const auto& v) { return where(v.x < v.y, v.grad, 0); });
constinit const PointwiseOp kClampAbove("clamp", kOrderedTyping, [](Expr x, Expr high) { return minimum(x, high); },
    [](const auto& v) { return where(v.x <= v.y, v.grad, 0); },
    [](const auto& v) { return where(v.x > v.y, v.grad, 0); });

constexpr auto kIfChosen = [](const auto& v) { return where(v.z, v.grad, 0); };
constexpr auto kIfNotChosen = [](const auto& v) { return where(v.z, 0, v.grad); };
constinit const PointwiseOp kWhere("where", kMaskedTyping,
    [](Expr a, Expr b, Expr condition) { return where(condition, a, b); }, kIfChosen, kIfNotChosen);
constinit const PointwiseOp kMaskedFill("masked_fill", kMaskedTyping,
    [](Expr x, Expr value, Expr mask) { return where(mask, value, x); }, kIfNotChosen, kIfChosen);
// clang-format on

constexpr kernels::Formula kIsClose("isclose", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const DType dtype = is_inexact(b.input(0).dtype) ? b.input(0).dtype : kFloat64;
  const Expr x = b.load(0), y = b.load(1), distance = abs(cast(x, dtype) - cast(y, dtype));
  const Expr allowed = b.scalar(1, real_type(dtype)) + b.scalar(0, real_type(dtype)) * abs(cast(y, dtype));
  b.store(0, (x == y) | ((distance <= allowed) & !isinf(distance)) | (b.scalar(2, kBool) & isnan(x) & isnan(y)));
});

template <class Apply>
decltype(auto) with_clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max,
                          const Apply& apply) {
  if (min && max) return apply(kClamp, {x, *min, *max});
  if (min) return apply(kClampBelow, {x, *min});
  if (max) return apply(kClampAbove, {x, *max});
  fail("clamp", "needs a lower or an upper bound");
}

// The result keeps x's dtype, so the value is converted to it.
template <class Apply>
decltype(auto) with_fill_value(const Tensor& x, const Operand& value, const Apply& apply) {
  check_defined("masked_fill", x);
  if (!value.is_tensor()) {
    const Scalar& number = value.scalar();
    check_fits("masked_fill", number, x.dtype());
    if (is_inexact(x.dtype())) return apply(is_complex(x.dtype()) ? number : number.to<double>());
    return apply(x.dtype() == kBool ? Scalar(number.to<bool>()) : number.to<int64_t>());
  }
  check_defined("masked_fill", value.tensor());
  if (value.tensor().dim() != 0) fail("masked_fill", "the value must be 0-d, but has shape ", value.tensor().sizes());
  return apply(value.tensor().to(x.dtype()));
}

}  // namespace

Tensor eq(const Operand& a, const Operand& b) { return kEq({a, b}); }
Tensor ne(const Operand& a, const Operand& b) { return kNe({a, b}); }
Tensor lt(const Operand& a, const Operand& b) { return kLt({a, b}); }
Tensor le(const Operand& a, const Operand& b) { return kLe({a, b}); }
Tensor gt(const Operand& a, const Operand& b) { return kGt({a, b}); }
Tensor ge(const Operand& a, const Operand& b) { return kGe({a, b}); }
Tensor logical_and(const Operand& a, const Operand& b) { return kLogicalAnd({a, b}); }
Tensor logical_or(const Operand& a, const Operand& b) { return kLogicalOr({a, b}); }
Tensor logical_xor(const Operand& a, const Operand& b) { return kLogicalXor({a, b}); }
Tensor bitwise_and(const Operand& a, const Operand& b) { return kBitwiseAnd({a, b}); }
Tensor bitwise_or(const Operand& a, const Operand& b) { return kBitwiseOr({a, b}); }
Tensor bitwise_xor(const Operand& a, const Operand& b) { return kBitwiseXor({a, b}); }
Tensor maximum(const Operand& a, const Operand& b) { return kMaximum({a, b}); }
Tensor minimum(const Operand& a, const Operand& b) { return kMinimum({a, b}); }
Tensor where(const Tensor& condition, const Operand& a, const Operand& b) { return kWhere({a, b, condition}); }

Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  return with_clamp(x, min, max, [](const PointwiseOp& op, List<Operand> args) { return op(args); });
}

const Tensor& Tensor::clamp_(const std::optional<Operand>& min, const std::optional<Operand>& max) const {
  with_clamp(*this, min, max, [&](const PointwiseOp& op, List<Operand> args) { op.in_place(*this, args); });
  return *this;
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  return with_fill_value(x, value, [&](const Operand& converted) { return kMaskedFill({x, converted, mask}); });
}

const Tensor& Tensor::masked_fill_(const Tensor& mask, const Operand& value) const {
  with_fill_value(*this, value,
                  [&](const Operand& converted) { kMaskedFill.in_place(*this, {*this, converted, mask}); });
  return *this;
}

namespace {

Tensor closeness(const char* op, const Tensor& a, const Tensor& b, CloseOptions options) {
  check_same_kind(op, a, b);
  if (!(options.rtol >= 0 && options.atol >= 0)) fail(op, "the tolerances must not be negative");
  Tensor out = allocate(op, broadcast_shapes(op, a.sizes(), b.sizes()), kBool, a.device());
  submit({kIsClose, {a, b}, {out}, {}, {options.rtol, options.atol, options.equal_nan}});
  return out;
}

}  // namespace

Tensor isclose(const Tensor& a, const Tensor& b, CloseOptions options) { return closeness("isclose", a, b, options); }

bool allclose(const Tensor& a, const Tensor& b, CloseOptions options) {
  return closeness("allclose", a, b, options).all().item<bool>();
}

bool equal(const Tensor& a, const Tensor& b) {
  check_same_device("equal", a, b);
  return a.sizes() == b.sizes() && eq(a, b).all().item<bool>();
}

}  // namespace weft
