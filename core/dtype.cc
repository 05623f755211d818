#include "weft/core/dtype.h"

#include <ostream>

namespace weft {

std::string_view name(DType dtype) {
  static constexpr std::array<std::string_view, kAllDTypes.size()> kNames = {
      "bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  return kNames[static_cast<size_t>(dtype)];
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name(dtype); }

}  // namespace weft
