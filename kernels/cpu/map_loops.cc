#include "weft/kernels/cpu/isa.h"
#include "weft/kernels/cpu/loops.h"

namespace weft::kernels::cpu {
namespace {

template <class Function, class T, int kArguments>
void map(void* out, const void* a, const void* b, const void* /*c*/, int64_t count) {
  const auto* first = static_cast<const T*>(a);
  const auto* second = static_cast<const T*>(b);
  const auto at = [=](int64_t i) {
    if constexpr (kArguments == 1) {
      return Function()(first[i]);
    } else {
      return Function()(first[i], second[i]);
    }
  };
  auto* results = static_cast<LoopType<decltype(at(0))>*>(out);
#pragma GCC ivdep
#pragma GCC unroll 2
  for (int64_t i = 0; i < count; ++i) results[i] = at(i);
}

template <class Function, class T, int kSingle>
void map_with_single(void* out, const void* a, const void* b, const void* /*c*/, int64_t count) {
  const T single = *static_cast<const T*>(kSingle == 0 ? a : b);
  const auto* many = static_cast<const T*>(kSingle == 0 ? b : a);
  auto* results = static_cast<LoopType<decltype(Function()(single, single))>*>(out);
#pragma GCC ivdep
#pragma GCC unroll 2
  for (int64_t i = 0; i < count; ++i)
    results[i] = kSingle == 0 ? Function()(single, many[i]) : Function()(many[i], single);
}

template <class T>
void select(void* out, const void* conditions, const void* a, const void* b, int64_t count) {
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(out)[i] = math::where(static_cast<const uint8_t*>(conditions)[i] != 0, static_cast<const T*>(a)[i],
                                          static_cast<const T*>(b)[i]);
  }
}

template <class To>
struct CastTo {
  To operator()(auto x) const { return math::cast<To>(x); }
};

template <int kArguments, int kDomain, class Function>
MapLoop map_loop(DType dtype, Function /*function*/) {
  return visit_domain<MapLoop, kDomain>(
      dtype, []<class T>(std::type_identity<T>) { return vectorized<&map<Function, T, kArguments>>(); });
}

template <Op kOp, int kDomain, class Function>
MapLoop single_loop(DType dtype, int single, Function /*function*/) {
  const auto of = [&]<class T>(T) {
    return single == 0 ? vectorized<&map_with_single<Function, T, 0>>()
                       : vectorized<&map_with_single<Function, T, 1>>();
  };
  if constexpr (kOp >= Op::kAdd && kOp <= Op::kLe && (kDomain & kReals) != 0) {
    if (dtype == kFloat32) return of(float{});
    if constexpr (kOp >= Op::kEq) return dtype == kInt64 ? of(int64_t{}) : nullptr;
  }
  return nullptr;
}

}  // namespace

MapLoop scalar_loop(Op op, DType dtype, int single) {
  switch (op) {
#define WEFT_CASE(op, function, arguments, domain) \
  case Op::op: return single_loop<Op::op, domain>(dtype, single, [](auto... x) { return math::function(x...); });
    WEFT_SCALAR_OPS(WEFT_CASE)
#undef WEFT_CASE
    default: return nullptr;
  }
}

MapLoop scalar_loop(Op op, DType dtype) {
  switch (op) {
#define WEFT_CASE(op, function, arguments, domain) \
  case Op::op: return map_loop<arguments, domain>(dtype, [](auto... x) { return math::function(x...); });
    WEFT_SCALAR_OPS(WEFT_CASE)
#undef WEFT_CASE
    default:
      return visit_domain<MapLoop, ~0>(dtype, []<class T>(std::type_identity<T>) { return vectorized<&select<T>>(); });
  }
}

MapLoop cast_loop(DType to, DType from) {
  return visit_dtype(to, [&]<class To>(std::type_identity<To>) {
    return visit_dtype(from, []<class From>(std::type_identity<From>) -> MapLoop {
      constexpr DType kTo = dtype_of<To>(), kFrom = dtype_of<From>();
      constexpr bool kBothCompute = compute_type(kTo) == kTo && compute_type(kFrom) == kFrom;
      if constexpr (kBothCompute || (compute_type(kTo) == compute_type(kFrom) && is_half(kTo) + is_half(kFrom) < 2)) {
        return vectorized<&map<CastTo<std::conditional_t<kTo == kBool, bool, LoopType<To>>>, LoopType<From>, 1>>();
      } else {
        return nullptr;
      }
    });
  });
}

}  // namespace weft::kernels::cpu
