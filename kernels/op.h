#pragma once

#include <cstdint>
#include <string_view>

#include "weft/core/dtype.h"

namespace weft::kernels {

// The kinds of value that an op takes.
enum Domain : uint8_t { kBools = 1, kIntegers = 2, kReals = 4, kComplexes = 8 };

// Exactly one of the four.
constexpr Domain domain_of(DType dtype) {
  if (is_complex(dtype)) return kComplexes;
  if (is_floating(dtype)) return kReals;
  return dtype == kBool ? kBools : kIntegers;
}

// The functions of scalar_math.h whose arguments have one type: X(op, function, arguments, domain).
#define WEFT_SCALAR_OPS(X)                         \
  X(kNeg, neg, 1, kIntegers | kReals | kComplexes) \
  X(kAbs, abs, 1, kIntegers | kReals)              \
  X(kSign, sign, 1, kIntegers | kReals)            \
  X(kAngle, angle, 1, kReals)                      \
  X(kSqrt, sqrt, 1, kReals)                        \
  X(kRsqrt, rsqrt, 1, kReals)                      \
  X(kFloor, floor, 1, kReals)                      \
  X(kCeil, ceil, 1, kReals)                        \
  X(kRound, round, 1, kReals)                      \
  X(kTrunc, trunc, 1, kReals)                      \
  X(kReal, real, 1, kComplexes)                    \
  X(kImag, imag, 1, kComplexes)                    \
  X(kLogicalNot, logical_not, 1, kBools)           \
  X(kRandomBits, random_bits, 1, kIntegers)        \
  X(kAdd, add, 2, kIntegers | kReals | kComplexes) \
  X(kSub, sub, 2, kIntegers | kReals | kComplexes) \
  X(kMul, mul, 2, kIntegers | kReals | kComplexes) \
  X(kDiv, div, 2, kReals | kComplexes)             \
  X(kFloorQuotient, floor_quotient, 2, kIntegers)  \
  X(kIntegerPower, integer_power, 2, kIntegers)    \
  X(kMaximum, maximum, 2, kIntegers | kReals)      \
  X(kMinimum, minimum, 2, kIntegers | kReals)      \
  X(kEq, eq, 2, kIntegers | kReals | kComplexes)   \
  X(kNe, ne, 2, kIntegers | kReals | kComplexes)   \
  X(kLt, lt, 2, kIntegers | kReals)                \
  X(kLe, le, 2, kIntegers | kReals)                \
  X(kLogicalAnd, logical_and, 2, kBools)           \
  X(kLogicalOr, logical_or, 2, kBools)             \
  X(kBitAnd, bit_and, 2, kIntegers)                \
  X(kBitOr, bit_or, 2, kIntegers)                  \
  X(kBitXor, bit_xor, 2, kIntegers)                \
  X(kShiftRight, shift_right, 2, kIntegers)        \
  X(kMakeComplex, make_complex, 2, kReals)         \
  X(kPolygamma, polygamma, 2, kReals)

// Real functions from each device's math library: X(op, function, arguments, SLEEF's accuracy suffix).
#define WEFT_LIBRARY_OPS(X)   \
  X(kExp, exp, 1, _u10)       \
  X(kExpm1, expm1, 1, _u10)   \
  X(kLog, log, 1, _u10)       \
  X(kLog1p, log1p, 1, _u10)   \
  X(kLog2, log2, 1, _u10)     \
  X(kSin, sin, 1, _u35)       \
  X(kCos, cos, 1, _u35)       \
  X(kTan, tan, 1, _u35)       \
  X(kAsin, asin, 1, _u35)     \
  X(kAcos, acos, 1, _u35)     \
  X(kAtan, atan, 1, _u35)     \
  X(kSinh, sinh, 1, _u10)     \
  X(kCosh, cosh, 1, _u10)     \
  X(kTanh, tanh, 1, _u35)     \
  X(kErf, erf, 1, _u10)       \
  X(kLgamma, lgamma, 1, _u10) \
  X(kPow, pow, 2, _u10)       \
  X(kAtan2, atan2, 2, _u10)   \
  X(kHypot, hypot, 2, _u05)   \
  X(kFmod, fmod, 2, )

// What a node of a Program does.
enum class Op : uint8_t {
  // Leaves. A literal is part of the kernel's text, a constant is fixed when it is prepared, and a scalar is given
  // at each launch.
  kLiteral,
  kConstant,
  kScalar,
  kFaulted,
  kIndex,
  kLoad,

  // A load at a computed position, a conversion, a choice, and a check that raises a Fault.
  kGather,
  kCast,
  kWhere,
  kRequire,
#define WEFT_ENUMERATE(op, ...) op,
  WEFT_SCALAR_OPS(WEFT_ENUMERATE) WEFT_LIBRARY_OPS(WEFT_ENUMERATE)
#undef WEFT_ENUMERATE

      kSum,
  kProd,
  kMax,
  kMin,
  // Compound reductions: a GPU can stream each in one pass, and split_compound_reductions() makes it two.
  kSquaredDeviations,
  kSumExp,
  kArgMax,

  // Writes.
  kStore,
  // Only on a GPU, beside reductions of rows. Of `value` parts, a granule apart, part p gets the sum of each column
  // over rows p, p + value, p + 2 value...
  kPartialSum,
  kScatter,
  kScatterAdd,
};

// These depend on the order of the enumerators.
constexpr bool is_library_op(Op op) { return op >= Op::kExp && op <= Op::kFmod; }
constexpr bool is_reduction(Op op) { return op >= Op::kSum && op <= Op::kArgMax; }
constexpr bool is_write(Op op) { return op >= Op::kStore; }
constexpr bool is_scatter(Op op) { return op >= Op::kScatter; }

// A function's name in generated code, and the Domains that it takes.
struct OpInfo {
  std::string_view function;
  int domain = 0;
};

// For the ops of the two tables above.
constexpr OpInfo info(Op op) {
  switch (op) {
#define WEFT_DESCRIBE_SCALAR(op, function, arguments, domain) \
  case Op::op: return {#function, domain};
#define WEFT_DESCRIBE_LIBRARY(op, function, ...) \
  case Op::op: return {#function, kReals};
    WEFT_SCALAR_OPS(WEFT_DESCRIBE_SCALAR)
    WEFT_LIBRARY_OPS(WEFT_DESCRIBE_LIBRARY)
#undef WEFT_DESCRIBE_SCALAR
#undef WEFT_DESCRIBE_LIBRARY
    default: return {};
  }
}

// The type in which arithmetic on `dtype` is done.
constexpr DType compute_type(DType dtype) {
  if (is_half(dtype)) return kFloat32;
  return dtype == kUInt8 ? kInt32 : dtype;
}

}  // namespace weft::kernels
