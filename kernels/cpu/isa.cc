#include "weft/kernels/cpu/isa.h"

#include <cstdlib>
#include <string_view>

namespace weft::kernels::cpu {

Isa host_isa() {
  static const Isa isa = [] {
    const char* setting = std::getenv("WEFT_CPU_ISA");
    const std::string_view limit = setting != nullptr ? setting : "";
    __builtin_cpu_init();
    if (limit == "baseline" || !__builtin_cpu_supports("x86-64-v3")) return Isa::kBaseline;
    return limit == "avx2" || !__builtin_cpu_supports("x86-64-v4") ? Isa::kAvx2 : Isa::kAvx512;
  }();
  return isa;
}

}  // namespace weft::kernels::cpu
