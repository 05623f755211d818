#pragma once

#include <cstdint>

#define WEFT_TARGET_AVX2 gnu::target("avx2,fma,bmi2,f16c")
#define WEFT_TARGET_AVX512 gnu::target("avx2,fma,bmi2,f16c,avx512f,avx512vl,avx512bw,avx512dq,prefer-vector-width=512")

namespace weft::kernels::cpu {

enum class Isa : uint8_t { kBaseline, kAvx2, kAvx512 };

// The widest vector instructions that this processor has. WEFT_CPU_ISA=avx2 or baseline lowers it, for testing.
Isa host_isa();

template <class T>
T for_host_isa(T baseline, T avx2, T avx512) {
  if (host_isa() == Isa::kAvx512) return avx512;
  return host_isa() == Isa::kAvx2 ? avx2 : baseline;
}

template <auto kFunction>
struct Clones;

template <class... Args, void (*kFunction)(Args...)>
struct Clones<kFunction> {
  [[WEFT_TARGET_AVX2, gnu::flatten]] static void avx2(Args... args) { kFunction(args...); }
  [[WEFT_TARGET_AVX512, gnu::flatten]] static void avx512(Args... args) { kFunction(args...); }
};

// The function, with all that it calls, as compiled for this processor.
template <auto kFunction>
decltype(kFunction) vectorized() {
  return for_host_isa(kFunction, &Clones<kFunction>::avx2, &Clones<kFunction>::avx512);
}

}  // namespace weft::kernels::cpu
