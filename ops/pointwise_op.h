#pragma once

// Declares an elementwise op from its formula and its gradients:
//
//   constinit const PointwiseOp kTanh("tanh", kFloatTyping, [](Expr x) { return tanh(x); },
//                                     [](const auto& v) { return v.grad * conj(1 - v.out * v.out); });
//
// Each gradient is written once and compiled twice: on Exprs it is one fused kernel, and on Tensors it can be
// differentiated again. The op saves only the values that its gradients mention.

#include <array>
#include <atomic>

#include "weft/autograd/tape.h"
#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"

namespace weft {

// An element inside a formula.
using kernels::Expr;

// Which dtypes an op takes, and which it gives.
struct Typing {
  // The arguments' common dtype, its real counterpart, or bool.
  enum Result : uint8_t { kCommon, kReal, kTruth };

  // The kernels::Domains that the arguments may promote to.
  int domain;
  // Whether bools and integers become float32.
  bool to_float = false;
  Result result = kCommon;
  // Whether the last argument is a bool tensor that takes no part in promotion.
  bool has_mask = false;
  // Whether the result is one of the arguments, which must then fit its dtype instead of wrapping.
  bool selects = false;
};

// The sets of domains, and the typings, that most ops use.
inline constexpr int kOrdered = kernels::kBools | kernels::kIntegers | kernels::kReals;
inline constexpr int kAnyDomain = kOrdered | kernels::kComplexes;
inline constexpr Typing kAnyTyping{kAnyDomain};
inline constexpr Typing kNumberTyping{kAnyDomain & ~kernels::kBools};
inline constexpr Typing kOrderedTyping{.domain = kOrdered, .selects = true};
inline constexpr Typing kRealTyping{kernels::kIntegers | kernels::kReals};
inline constexpr Typing kBitsTyping{kernels::kBools | kernels::kIntegers};
inline constexpr Typing kFloatTyping{.domain = kAnyDomain, .to_float = true};
inline constexpr Typing kRealFloatTyping{.domain = kOrdered, .to_float = true};
inline constexpr Typing kFloatOnlyTyping{kernels::kReals};
inline constexpr Typing kTestTyping{.domain = kAnyDomain, .result = Typing::kTruth};

// The two commonest gradients.
inline constexpr auto kUnchanged = [](const auto& v) { return v.grad; };
inline constexpr auto kFlat = [](const auto& v) { return zeros_like(v.grad); };

// What a gradient formula may use: the result's gradient, the result, and the arguments.
template <class T>
struct GradientPoint {
  T grad, out, x, y, z;
};

// Its lambdas capture nothing, and it must last as long as the process, like any Primitive.
class PointwiseOp final : public kernels::ProgramPrimitive {
 public:
  // One gradient per argument, in order. Arguments past the last gradient have none.
  template <class Forward, class... Gradients>
  constexpr PointwiseOp(const char* name, Typing typing, Forward /*forward*/, Gradients... gradients)
      : ProgramPrimitive(name),
        typing_(typing),
        arity_(std::is_invocable_v<Forward, Expr>         ? 1
               : std::is_invocable_v<Forward, Expr, Expr> ? 2
                                                          : 3),
        forward_(&call<Forward>),
        gradients_{Gradient{gradients, gradients}...} {}

  // Checks, broadcasts and promotes the arguments, and puts the op on the tape.
  Tensor operator()(List<Operand> args) const;
  // Writes the result to `target`, which is one of the arguments.
  const Tensor& in_place(const Tensor& target, List<Operand> args) const;

  std::vector<kernels::Program> programs(const Signature& signature) const override;

 private:
  static constexpr int kMostArgs = 3;

  struct Gradient {
    Expr (*fused)(const GradientPoint<Expr>&) = nullptr;
    Tensor (*composed)(const GradientPoint<Tensor>&) = nullptr;
  };
  struct Call;
  class Node;

  template <class Forward>
  static Expr call(const GradientPoint<Expr>& v) {
    if constexpr (std::is_invocable_v<Forward, Expr>) {
      return Forward()(v.x);
    } else if constexpr (std::is_invocable_v<Forward, Expr, Expr>) {
      return Forward()(v.x, v.y);
    } else {
      return Forward()(v.x, v.y, v.z);
    }
  }

  Call resolve(List<Operand> args) const;
  void run(const Call& call, const Tensor& out) const;
  // A bit for each field of GradientPoint that an argument's gradient reads.
  int fields_used_by(int arg) const;

  Typing typing_;
  size_t arity_;
  Expr (*forward_)(const GradientPoint<Expr>&);
  std::array<Gradient, kMostArgs> gradients_;
  mutable std::array<std::atomic<int>, kMostArgs> fields_used_{};
};

// For users' own ops, of one to three real arguments. The lambdas capture nothing, and there is one gradient for each
// argument. The op takes tensors and numbers in braces, and lasts as long as the process:
//
//   const auto& softsign = pointwise_op("softsign", [](Expr x) { return x / (1 + abs(x)); },
//                                       [](const auto& v) { return v.grad / square(1 + abs(v.x)); });
//   Tensor y = softsign({x});
template <class Forward, class... Gradients>
const PointwiseOp& pointwise_op(std::string_view name, Forward forward, Gradients... gradients) {
  static_assert(std::is_empty_v<Forward> && (std::is_empty_v<Gradients> && ...),
                "the lambdas cannot capture; pass values as arguments");
  static_assert(std::is_invocable_v<Forward, std::conditional_t<true, Expr, Gradients>...>,
                "give one gradient for each argument");
  static const PointwiseOp op(autograd::lasting_name(name), kRealFloatTyping, forward, gradients...);
  return op;
}

// The dtype that PyTorch gives a mix of tensors, 0-d tensors and numbers.
DType result_type(List<Operand> args);

}  // namespace weft
